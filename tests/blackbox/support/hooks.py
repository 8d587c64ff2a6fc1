"""`hook run` as a job script calls it, on a node of the test's choice."""

import json
import re
import subprocess

from .nodes import Node

PROGRAM = "/usr/local/bin/primusbuild"
TWO_NODES = {"NNODES": "2", "NODE_RANK": "1", "MASTER_ADDR": "10.1.0.1"}


class Hooks:
    def __init__(self, project):
        self.project, self.env = project, project.env
        self.node, self.flags = Node(project.top / "no-gpu"), []
        self.args = []

    def on(self, make):
        self.node = make(self.project.top / make.__name__)
        return self.node

    def site(self, files, alone=True):
        for name, text in files.items():
            self.project.write(f"site/{name}", text, 0o644 if "." in name else 0o755)
        self.flags = ["--dir", "site", *["--no-default-hooks"] * alone]

    def install_python(self, *distributions):
        """Importing one of these fails, as a hook must never try to."""
        for one in distributions:
            self.project.write(f"packages/{one}.dist-info/METADATA", "")
            self.project.write(f"packages/{one.split('-')[0]}/__init__.py", "raise SystemExit(9)")
        self.env["PYTHONPATH"] = str(self.project.dir / "packages")

    def install_deep_ep(self):
        """Its Buffer is the one thing that a hook does import."""
        self.install_python("deep_ep-1.2.1", "uccl-0.1")
        self.project.write("packages/deep_ep/__init__.py", "class Buffer: pass")

    @property
    def said(self):
        return self.project.stderr

    def words(self, *words):
        return ["hook", "run", "--sysroot", self.node.root, *self.flags, *words]

    def run(self, *words, code=0, **env):
        self.project.env = self.env | env
        return self.project.call(*self.words(*words), code=code)

    def changes(self, *words, **env):
        result = json.loads(self.run("--format", "json", "--dry-run", *words, **env))
        self.args = result["args"]
        assert "" not in result["env"].values() or "--no-default-hooks" in self.flags
        return result["env"]

    def start_in_image(self, image, *words, **env):
        """Starts the image's own program in its unpacked root, with the node at /node."""
        script = f"""
            cd {image.root}; mkdir -p node dev proc
            mount --rbind {self.node.root} node; mount --rbind /dev dev; mount --rbind /proc proc
            exec chroot . "$@"
        """
        settings = [f"{name}={value}" for name, value in (image.env | env).items()]
        inside = ["env", "-i", *settings, PROGRAM, "hook", "run", "--sysroot=/node", *words]
        command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", *inside]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=self.env, **pipes)

    def in_image(self, image, *words, code=0, **env):
        process = self.start_in_image(image, *words, **env)
        output, self.project.stderr = process.communicate(timeout=600)
        assert process.returncode == code, self.said
        return output

    def warns(self, pattern):
        assert re.search(f"warning: on [^\n]*{pattern}", self.said), self.said

    def fails(self, pattern, *job, code=1, **env):
        assert self.run("--", *job or ["echo", "started"], code=code, **env) == ""
        assert re.search(pattern, self.said, re.DOTALL), self.said
