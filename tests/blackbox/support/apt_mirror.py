"""A distribution's mirror with several suites, on a test's web server."""

import hashlib
import itertools
from types import SimpleNamespace

from .packages import AptRepository

SECONDS = itertools.count()


class AptMirror:
    def __init__(self, server):
        self.server, self.url, self.indexes = server, server.url + "/distro", {}

    def add(self, suite, name, version, depends="libc6", component="main"):
        flat = AptRepository(SimpleNamespace(url="", files={}))
        flat.add(name, version, depends)
        file = f"{name}_{version}_all.deb"
        self.server.files[f"/distro/{file}"] = flat.server.files[f"/apt/{file}"]
        indexes = self.indexes.setdefault(suite, {"main": [], "universe": []})
        indexes[component] += flat.stanzas
        minutes, seconds = divmod(next(SECONDS), 60)
        release = f"Suite: {suite}\nComponents: main universe\nArchitectures: all\n"
        release += "NotAutomatic: yes\n" * (suite == "experimental")
        release += f"Date: Sat, 01 Jan 2000 00:{minutes:02}:{seconds:02} UTC\nSHA256:\n"
        for one, stanzas in indexes.items():
            path, index = f"{one}/binary-all/Packages", "\n".join(stanzas).encode()
            self.server.files[f"/distro/dists/{suite}/{path}"] = index
            release += f" {hashlib.sha256(index).hexdigest()} {len(index)} {path}\n"
        self.server.files[f"/distro/dists/{suite}/Release"] = release.encode()
