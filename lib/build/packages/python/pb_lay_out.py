"""usage: pb_lay_out.py TASK.json

Writes the files that pip would leave for some `wheels` into the empty folder `root`. It needs no
pip, only the `layout` from pb_layout.py. Large members are left empty, and listed under `deflated`
for the tool, which inflates them faster and reuses their compressed form. A wheel that is in any
way unusual is left to pip: the answer then says why under `unfit`.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import json
import os
import re
import shutil
import stat
import struct
import sys
import zipfile
import zlib
from importlib.util import cache_from_source
from typing import Any

import pb_bytecode
from pb_common import Json, answer, normal_name

LARGE = 32 << 10


class Unfit(Exception):
    pass


class Tree:
    """The folder that becomes the layer. Its paths are those of the image, with no symlinks."""

    def __init__(self, root: str) -> None:
        self.root, self.folders = root, {""}
        self.contents: dict[str, Any] = {}
        self.deflated: Json = {}

    def create(self, path: str, content: Any, runs: bool) -> io.BufferedWriter | None:
        """Returns None if an equal file exists. `content` is the value that is compared."""
        if path in self.contents:
            if self.contents[path] != (content, runs):
                raise Unfit(f"it writes {path}, which is already written in another way")
            return None
        self.contents[path] = content, runs
        folder = os.path.dirname(path)
        if folder not in self.folders:
            os.makedirs(self.root + folder, exist_ok=True)
            self.folders.add(folder)
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        return open(os.open(self.root + path, flags, 0o777 if runs else 0o666), "wb")

    def write(self, path: str, content: bytes, runs: bool = False) -> None:
        file = self.create(path, content, runs)
        if file:
            with file:
                file.write(content)


def fingerprint(content: bytes) -> list[str]:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return [f"sha256={digest.decode().rstrip('=')}", str(len(content))]


def is_executable(member: zipfile.ZipInfo) -> bool:
    mode = member.external_attr >> 16
    return stat.S_ISREG(mode) and bool(mode & 0o111)


class Wheel:
    def __init__(self, number: int, entry: Json, layout: Json, tree: Tree) -> None:
        self.number, self.name, self.layout, self.tree = number, entry["name"], layout, tree
        self.zip, self.fd = zipfile.ZipFile(entry["path"]), os.open(entry["path"], os.O_RDONLY)
        self.members = {one.filename: one for one in self.zip.infolist() if not one.is_dir()}
        tops = {name.partition("/")[0] for name in self.members}
        infos = [top for top in tops if top.endswith(".dist-info")]
        if len(infos) != 1 or not normal_name(infos[0]).startswith(normal_name(self.name)):
            raise Unfit("it has no single .dist-info folder of its name")
        self.info = infos[0]
        fields = self.text("WHEEL")
        if not re.search(r"(?mi)^Wheel-Version: *1\.", fields):
            raise Unfit("its Wheel-Version is not 1")
        is_pure = re.search(r"(?mi)^Root-Is-Purelib: *true\r?$", fields)
        self.home = "purelib" if is_pure else "platlib"
        self.commands = self.read_commands()
        # Each member's folder of the layout, and its path in that.
        self.places = {name: self.place_of(name) for name in self.members}
        for name, (key, path) in list(self.places.items()):
            stem = re.sub(r"(?i)(\.exe|-script\.py|\.pya)$", "", os.path.basename(path))
            if key == "scripts" and stem in self.commands:
                del self.places[name]
        self.rewritten: dict[str, bytes] = {}

    def text(self, name: str) -> str:
        return self.zip.read(f"{self.info}/{name}").decode()

    def read_commands(self) -> dict[str, tuple[str, str]]:
        commands, section = {}, ""
        has_some = f"{self.info}/entry_points.txt" in self.members
        for line in map(str.strip, self.text("entry_points.txt").splitlines() if has_some else []):
            if line.startswith("["):
                section = line.strip("[]")
            elif line and line[0] != "#" and section in ("console_scripts", "gui_scripts"):
                found = re.fullmatch(r"(\w[\w.+-]*)\s*=\s*([\w.]+):([\w.]+)\s*(\[.*\])?", line)
                # pip adds Python's version to the names of these two.
                if not found or found[1] in commands or found[1] in ("pip", "easy_install"):
                    raise Unfit(f"it has the entry point {line}")
                commands[found[1]] = found[2], found[3]
        return commands

    def place_of(self, name: str) -> tuple[str, str]:
        parts = name.split("/")
        is_data = parts[0].endswith(".data")
        is_placed = not is_data or (len(parts) > 2 and parts[1] in self.layout["folders"])
        if {"", ".", ".."} & {*parts} or not is_placed:
            raise Unfit(f"it has the member {name}")
        return (parts[1], "/".join(parts[2:])) if is_data else (self.home, name)

    def path(self, key: str, path: str, kind: str = "real_folders") -> str:
        return os.path.join(self.layout[kind][key].replace("PB_NAME", self.name), path)

    def recorded_as(self, key: str, path: str) -> str:
        if key == self.home:
            return path
        return os.path.relpath(self.path(key, path, "folders"), self.layout["folders"][self.home])

    def extract(self, name: str) -> None:
        member, (key, relative) = self.members[name], self.places[name]
        path = self.path(key, relative)
        if key == "scripts":
            content = self.zip.read(member)
            if content.startswith(b"#!python"):
                shebang = b"#!" + os.fsencode(self.layout["executable"]) + b"\n"
                content = self.rewritten[name] = shebang + content.partition(b"\n")[2]
            return self.tree.write(path, content, is_executable(member))
        file = self.tree.create(path, (member.CRC, member.file_size), is_executable(member))
        if not file:
            return
        is_deflated = member.compress_type == zipfile.ZIP_DEFLATED and not member.flag_bits & 1
        is_read_here = name.endswith((".py", ".pyc"))
        with file:
            if is_deflated and member.file_size >= LARGE and not is_read_here:
                lengths = struct.unpack("<HH", os.pread(self.fd, 4, member.header_offset + 26))
                start = member.header_offset + 30 + sum(lengths)
                facts = [self.number, start, member.compress_size, member.file_size, member.CRC]
                self.tree.deflated[path[1:]] = facts
            else:
                with self.zip.open(member) as source:
                    shutil.copyfileobj(source, file)

    def sources(self) -> list[str]:
        return [name for name in self.places if name.endswith(".py")]

    def source(self, name: str) -> pb_bytecode.Source:
        place = self.places[name]
        known_as = self.path(self.home, self.recorded_as(*place), "folders")
        return self.tree.root + self.path(*place), known_as

    def generate(self) -> dict[tuple[str, str], bytes]:
        files = {(self.home, f"{self.info}/INSTALLER"): b"pip\n"}
        files[self.home, f"{self.info}/REQUESTED"] = b""
        for command, (module, function) in self.commands.items():
            words = {"PB_NAME.PB_REST": function, "PB_NAME": function.split(".")[0]}
            words["PB_MODULE"] = module
            first, *others = re.split(f"({'|'.join(words)})", self.layout["script"])
            files["scripts", command] = "".join([first, *map(words.get, others, others)]).encode()
        return files

    def finish(self) -> None:
        """Writes the commands and the metadata, once the bytecode is there."""
        rows, unlisted = [], dict(self.places)
        for name, *rest in csv.reader(self.text("RECORD").splitlines()):
            rest = fingerprint(self.rewritten[name]) if name in self.rewritten else rest
            path = self.recorded_as(*unlisted.pop(name)) if name in unlisted else name
            rows.append([path, *rest, "", ""][:3])
        rows += [[self.recorded_as(*place), "", ""] for place in unlisted.values()]
        for name in self.sources() if self.layout["compiles"] else []:
            if os.path.exists(cache_from_source(self.source(name)[0])):
                rows.append([cache_from_source(self.recorded_as(*self.places[name])), "", ""])
        for place, content in self.generate().items():
            rows.append([self.recorded_as(*place), *fingerprint(content)])
            if place[0] == self.home:
                self.replace(place[1], content)
            else:
                self.tree.write(self.path(*place), content, runs=True)
        record = io.StringIO(newline="")
        csv.writer(record).writerows(sorted(rows))
        self.replace(f"{self.info}/RECORD", record.getvalue().encode())

    def replace(self, name: str, content: bytes) -> None:
        path = self.path(self.home, name)
        self.tree.deflated.pop(path[1:], None)
        if self.tree.contents.pop(path, None):
            os.unlink(self.tree.root + path)
        self.tree.write(path, content)


def lay_out(number: int, entry: Json, layout: Json, tree: Tree) -> None:
    wheel = Wheel(number, entry, layout, tree)
    # Bytecode that a wheel brings along is replaced, so it must be there before the compiler is.
    first = {name: None for name in wheel.places if name.endswith((".py", ".pyc"))}
    for name in first:
        wheel.extract(name)
    sources = list(map(wheel.source, wheel.sources())) if layout["compiles"] else []
    compiler = sources and pb_bytecode.start(lambda: pb_bytecode.compile_all(sources))
    for name in wheel.places:
        if name not in first:
            wheel.extract(name)
    if compiler:
        pb_bytecode.wait(compiler)
    wheel.finish()


def main() -> Json:
    with open(sys.argv[1], encoding="utf-8") as file:
        task = json.load(file)
    tree = Tree(task["root"])
    clashes = FileExistsError, IsADirectoryError, NotADirectoryError
    damage = zipfile.BadZipFile, zlib.error, struct.error, KeyError, ValueError, RuntimeError
    for number, entry in enumerate(task["wheels"]):
        try:
            lay_out(number, entry, task["layout"], tree)
        except (Unfit, *clashes, *damage) as error:
            return {"unfit": f"{entry['name']}: {error}"}
    return {"deflated": tree.deflated}


if __name__ == "__main__":
    answer(main)
