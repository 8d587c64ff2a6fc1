"""Repositories made by git, and served by git http-backend."""

import os
import subprocess

from .shell import SYSTEM_PATH, program, sh

ENV = {"PATH": SYSTEM_PATH, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}


class Repository:
    def __init__(self, path, url):
        self.path, self.url = path, url
        path.mkdir(parents=True)
        self.git("init", "--initial-branch", "main")

    def git(self, *words):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return sh("git", *author, *words, cwd=self.path, env=ENV)

    def commit(self, files=None):
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text.encode())
        self.git("add", "--ignore-removal", ".")
        self.git("commit", "--allow-empty", "--message", "change")
        return self.git("rev-parse", "HEAD")

    def add_submodule(self, path, url, commit):
        self.git("config", "--file", ".gitmodules", f"submodule.{path}.path", path)
        self.git("config", "--file", ".gitmodules", f"submodule.{path}.url", url)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        return self.commit()

    def forget_history(self, files):
        self.git("checkout", "--orphan", "fresh")
        self.commit(files)
        self.git("branch", "-M", "main")
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "--prune=now")


class GitServer:
    def __init__(self, root, server):
        self.root, self.server = root, server
        server.answer = self.answer

    def create(self, name="repo"):
        return Repository(self.root / name, f"{self.server.url}/{name}")

    def answer(self, request):
        if not request.has_login(self.server.login):
            return
        path, _, query = request.path.partition("?")
        env = {
            **ENV,
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": request.command,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
        }
        backend = [program("git"), "http-backend"]
        done = subprocess.run(
            backend, input=request.body, env=env, capture_output=True, check=False
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        request.reply(int(headers.pop("Status", "200")[:3]), body, headers)


def files_of(top):
    """What git would record of each file, and None for each folder. It leaves out .git."""
    found = {}
    for path in top.rglob("*"):
        name = path.relative_to(top)
        if ".git" in name.parts:
            continue
        if path.is_symlink():
            found[str(name)] = ("symlink", os.readlink(path))
        elif path.is_file():
            found[str(name)] = (path.stat().st_mode & 0o100, path.read_bytes())
        else:
            found[str(name)] = None
    return found
