"""An apt repository and a Python package index, on a test's web server."""

import csv
import hashlib
import io
import random
import tempfile
import zipfile
from pathlib import Path

from .image import tar_of
from .shell import sh


class AptRepository:
    def __init__(self, server):
        self.server, self.stanzas = server, []
        self.source = f"deb [trusted=yes] {server.url}/apt ./"

    def add(self, name, version, depends="libc6", files=None, postinst="true"):
        control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nDepends: {depends}\n"
        control += "Maintainer: Test <test@example.invalid>\nDescription: test\n"
        files = {f"usr/share/{name}/version": version, **(files or {})}
        files |= {"DEBIAN/control": control, "DEBIAN/postinst": f"#!/bin/sh -e\n{postinst}\n"}
        with tempfile.TemporaryDirectory() as scratch:
            for path, text in files.items():
                Path(scratch, "tree", path).parent.mkdir(parents=True, exist_ok=True)
                content = text.encode() if isinstance(text, str) else text
                Path(scratch, "tree", path).write_bytes(content)
                Path(scratch, "tree", path).chmod(0o755)
            sh("dpkg-deb", "--root-owner-group", "--build", "tree", "out.deb", cwd=scratch)
            deb = Path(scratch, "out.deb").read_bytes()
        file = f"{name}_{version.split(':')[-1]}_all.deb"
        self.server.files[f"/apt/{file}"] = deb
        sha256 = hashlib.sha256(deb).hexdigest()
        self.stanzas.append(f"{control}Filename: {file}\nSize: {len(deb)}\nSHA256: {sha256}\n")
        index = self.server.files["/apt/Packages"] = "\n".join(self.stanzas).encode()
        release = f"Date: Sat, 01 Jan 2000 00:00:{len(self.stanzas):02} UTC\nSHA256:\n"
        release += f" {hashlib.sha256(index).hexdigest()} {len(index)} Packages\n"
        self.server.files["/apt/Release"] = release.encode()


def wheel(name, version, requires=(), tag="py3-none-any", files=None):
    """A file whose text starts with #! can be run."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{name}.py": f"version = '{version}'\n",
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {one}\n" for one in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(files or {}),
    }
    record = io.StringIO()
    csv.writer(record).writerows([path, "", ""] for path in [*files, f"{info}/RECORD"])
    files[f"{info}/RECORD"] = record.getvalue()
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for path, text in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = (0o100755 if text[:2] == "#!" else 0o100644) << 16
            archive.writestr(member, text, zipfile.ZIP_DEFLATED)
    return f"{name}-{version}-{tag}.whl", output.getvalue()


def heavy_wheel(name, version="1.0", files=None):
    """Large enough for a layer of its own."""
    ballast = random.Random(name + version).randbytes(1 << 20) + bytes(1 << 16)
    return wheel(name, version, files={f"{name}_data/ballast": ballast, **(files or {})})


def setup_py(name, version, first="", requires=()):
    arguments = f"name='{name}', version='{version}', install_requires={list(requires)}"
    return f"{first}\nimport setuptools\nsetuptools.setup({arguments}, py_modules=['{name}'])\n"


def sdist(name, version, first="", requires=(), files=None):
    """Its setup.py starts with `first`."""
    setup = setup_py(name, version, first, requires)
    files = {"setup.py": setup, f"{name}.py": "built = True\n", **(files or {})}
    files = {f"{name}-{version}/{path}": text for path, text in files.items()}
    return f"{name}-{version}.tar.gz", tar_of(files, "w:gz")


class PythonIndex:
    def __init__(self, server):
        self.server, self.url = server, server.url + "/simple"
        serve_file = server.answer

        def answer(request):
            if request.path.endswith("/") and request.path in server.files:
                if request.has_login(server.login):
                    request.reply(200, server.files[request.path], {"Content-Type": "text/html"})
            else:
                serve_file(request)

        server.answer = answer

    def add(self, file, data):
        self.server.files[f"/files/{file}"] = data
        link = f'<a href="../../files/{file}#sha256={hashlib.sha256(data).hexdigest()}">{file}</a>'
        page = f"/simple/{file.split('-')[0]}/"
        self.server.files[page] = self.server.files.get(page, b"") + link.encode()
        return f"{self.server.url}/files/{file}"


def version(project, name):
    return project.run(f"python3 -c 'import {name}; print({name}.version)'")


def pinned(project, owner="packages"):
    """The versions of the owner's last pin, by name."""
    return {one["name"]: one["version"] for one in project.pins[owner][-1]["packages"]}
