"""A user's folder with a recipe, and the tool as that user runs it."""

import json
import os
import re
import subprocess
import textwrap

from .image import Image
from .shell import SYSTEM_PATH, need_root, program, sh

ORDINARY_ID = 54321
# A sanitizer's report must not pass for a failed build.
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1"}
# LeakSanitizer can crash on the thread-local storage of a library loaded late, as UCX is.
SANITIZERS["ASAN_OPTIONS"] += ":intercept_tls_get_addr=0"
# A sandbox's first process is a fork, and would report its parent's threads as leaked.
SANITIZERS["TSAN_OPTIONS"] = "exitcode=99:halt_on_error=1:report_thread_leaks=0"
# libgit2 1.5 does not free the match data of a pattern that fails to match.
LEAKS_OF_OTHERS = "leak:libpcre2-8.so\n"


class Project:
    def __init__(self, folder, tool, base):
        self.top, self.tool, self.base = folder, tool, base
        self.dir, self.home, self.cache = folder / "project", folder / "home", folder / "cache"
        self.dir.mkdir(parents=True)
        self.home.mkdir()
        self.env = {"PATH": SYSTEM_PATH, "HOME": str(self.home), **SANITIZERS}
        self.env["PRIMUSBUILD_CACHE_DIR"] = str(self.cache)
        if "PRIMUSBUILD_ISOLATION" in os.environ:
            self.env["PRIMUSBUILD_ISOLATION"] = os.environ["PRIMUSBUILD_ISOLATION"]
        (folder / "leaks").write_text(LEAKS_OF_OTHERS)
        self.env["LSAN_OPTIONS"] = f"suppressions='{folder}/leaks':print_suppressions=0"
        self.launcher, self.ordinary = [], False
        self.stdout = self.stderr = ""
        self.statuses = {}

    def use_cache(self, folder):
        self.cache = folder
        self.env["PRIMUSBUILD_CACHE_DIR"] = str(folder)

    def write(self, name, content, mode=0o644):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def recipe(self, body="", base=None):
        """The body starts on line 4."""
        head = f"recipe: 1\nname: app\nbase: {base or self.base}\n"
        return self.write("app.yaml", head + textwrap.dedent(body).lstrip("\n"))

    def component(self, archs=None, **keys):
        gpu = f"\ngpu: {{arch: '{archs}'}}" if archs else ""
        self.recipe("components: " + json.dumps({"one": keys}) + gpu)

    def source(self, files):
        for name, text in files.items():
            self.write(f"src/{name}", text, 0o755 if text.startswith("#!") else 0o644)
        return {"path": "src"}

    def log(self, step):
        logs = (self.cache / "v1/logs").glob(f"{step}-*.log")
        return max(logs, key=os.path.getmtime).read_text()

    def edit(self, old, new, name="app.yaml"):
        text = (self.dir / name).read_text()
        # The random names of folders may contain a short `old` by chance.
        pattern = rf"({re.escape(old)})|/var/tmp/primusbuild-\w+/\w*"
        assert any(found[1] for found in re.finditer(pattern, text))
        self.write(name, re.sub(pattern, lambda found: new if found[1] else found[0], text))

    def use_host_network_settings(self):
        wanted = re.compile(r"(?i).*_proxy|PIP_.*|SSL_CERT_FILE")
        self.env |= {name: value for name, value in os.environ.items() if wanted.fullmatch(name)}

    def become_ordinary(self, subordinate_ids=False):
        """The account exists only in a mount namespace of the command's own."""
        need_root("become another user")
        ranges = f"{ORDINARY_ID}:300000:65536\n" if subordinate_ids else ""
        account = f"builder:x:{ORDINARY_ID}:{ORDINARY_ID}::{self.home}:/bin/sh\n"
        for name, text in [("subuid", ranges), ("subgid", ranges), ("passwd", account)]:
            (self.top / name).write_text(text)
        if subordinate_ids:
            program("newuidmap")
        script = f"""
            for name in subuid subgid passwd; do mount --bind {self.top}/$name /etc/$name; done
            exec setpriv --reuid {ORDINARY_ID} --regid {ORDINARY_ID} --clear-groups "$@"
        """
        self.launcher = ["unshare", "--mount", "sh", "-ec", script, "sh"]
        self.ordinary = True

    def start(self, *words, **options):
        if self.ordinary:
            sh("chown", f"{ORDINARY_ID}:{ORDINARY_ID}", self.top, self.dir, self.home)
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
        command = [*self.launcher, self.tool, *map(str, words)]
        return subprocess.Popen(
            command, cwd=self.dir, env=self.env, stdout=subprocess.PIPE, errors="replace", **options
        )

    def call(self, *words, code=0):
        process = self.start(*words)
        self.stdout, self.stderr = process.communicate(timeout=1200)
        assert process.returncode == code, self.stderr
        return self.stdout

    def verb(self, verb, *flags, code=0):
        return self.call(verb, "--recipe", "app.yaml", *flags, code=code)

    def result(self, verb, *flags, code=0):
        result = json.loads(self.verb(verb, "--json", *flags, code=code))
        self.statuses = {step["name"]: step["status"] for step in result["steps"]}
        return result

    def digest(self, *flags, code=0):
        return self.result("image", *flags, code=code)["digest"]

    def build(self, *flags):
        digest = self.digest(*flags)
        image = Image(self.dir / "app.oci")
        assert image.digest == digest
        return image

    @property
    def built(self):
        return {name for name, status in self.statuses.items() if status == "built"}

    def fails(self, pattern, *flags, code=1, verb="image"):
        self.verb(verb, *flags, code=code)
        assert re.search(pattern, self.stderr, re.DOTALL), self.stderr

    def refuses(self, pattern, *flags):
        self.fails(pattern, *flags, code=2)

    def run(self, script, *flags, code=0):
        return self.verb("run", *flags, "--", "sh", "-c", script, code=code).strip()

    def plan(self, *flags):
        return dict(line.split(": ", 1) for line in self.verb("plan", *flags).splitlines())

    @property
    def pins(self):
        return json.loads((self.dir / "app.lock").read_text())["pins"]

    def empty_cache(self):
        sh("chmod", "-R", "u+rwX", self.cache)
        sh("rm", "-rf", self.cache)

    def assert_nowhere(self, secret):
        assert secret not in self.stdout + self.stderr
        for top in (self.cache, self.dir):
            for folder, _, names in os.walk(top):
                for path in (os.path.join(folder, name) for name in names if name != "app.yaml"):
                    if os.path.isfile(path) and not os.path.islink(path):
                        with open(path, "rb") as file:
                            assert secret.encode() not in file.read(), path
