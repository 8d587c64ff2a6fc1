"""Reads pip's requirements files on the host, and gathers what they ask for."""

from __future__ import annotations

import argparse
import codecs
import os
import re
import shlex
from pathlib import Path
from typing import Any, Iterator, NoReturn
from urllib.parse import quote, unquote, urlsplit

from pb_common import LOCAL, Json, without_logins

ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip", ".tar.bz2", ".tar.xz")
LARGEST_FILE = 64 << 20


class LineOptions(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        for names in [
            *("-r --requirement", "-c --constraint", "-e --editable", "-f --find-links"),
            *("-i --index-url --pypi-url", "--extra-index-url", "--trusted-host", "--hash"),
            *("--no-binary", "--only-binary", "--use-feature"),
        ]:
            self.add_argument(*names.split(), action="append", default=[])
        for name in ["--no-index", "--pre", "--prefer-binary", "--require-hashes"]:
            self.add_argument(name, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; a package that needs build options can be a component")


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it is larger than {LARGEST_FILE >> 20} MiB")
    data = path.read_bytes()
    # PowerShell's `pip freeze >` writes UTF-16.
    return data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig")


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        parts.append(line[:-1] if line.endswith("\\") else line)
        if not line.endswith("\\"):
            whole = "".join(parts).strip()
            if whole:
                whole = re.sub(r"\$\{(\w+)\}", lambda var: os.environ.get(var[1], var[0]), whole)
                yield number - len(parts) + 1, whole
            parts = []


class Reader:
    def __init__(self, top: Path) -> None:
        self.top, self.options = top, LineOptions()
        self.wants: Json = {"requirements": [], "constraints": [], "locks": [], "options": {}}
        self.local: dict[str, str] = {}
        self.open_files: list[Path] = []
        self.seen: set[tuple[Path, str]] = set()
        self.at: list[Any] = []
        self.warnings: list[str] = []

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self.at[0]}: {without_logins(text)}")

    def find(self, name: str) -> Path:
        """pip starts a path from the folder it is run in, which is either of these."""
        name = unquote(urlsplit(name).path) if name.startswith("file:") else name
        places = {(folder / name).resolve() for folder in (Path(self.at[0]).parent, self.top)}
        found = sorted(filter(Path.exists, places))
        if len(found) > 1 and not all(map(Path.is_dir, found)):
            raise ValueError(f"{name} may be {found[0]} or {found[1]}; remove or rename one")
        if not found:
            raise ValueError(f"there is no {name}, beside this file or beside the recipe")
        return found[0]

    def local_url(self, name: str) -> str:
        path = self.find(name)
        if path.is_dir():
            raise ValueError(
                f"{name} is a folder, which cannot be pinned as a package\n"
                "build it as a component with `build: python`; an editable install needs `keep_at`"
            )
        name = name if name.endswith(ARCHIVES) else path.name
        name = unquote(name.rpartition("/")[2])
        if self.local.setdefault(name, str(path)) != str(path):
            raise ValueError(f"{path} has the name of {self.local[name]}; keep one of them")
        return f"file://{LOCAL}/{quote(name)}"

    def add(self, kind: str, text: str, hashes: list[str], index: str | None = None) -> None:
        named = re.fullmatch(r"([\w.-]+ *(?:\[.*?\])? *@ *)?([^;]*?)(\[[^]]*\])?( *;.*)?", text)
        assert named
        place = named[2]
        is_path = place.startswith((".", "/")) or "/" in place or place.endswith(ARCHIVES)
        if place.startswith("file:") or (is_path and "://" not in place):
            extras = f"#egg={named[3]}" if named[3] else ""
            text = f"{named[1] or ''}{self.local_url(place)}{extras} {named[4] or ''}".strip()
        if hashes and not any(one.startswith("sha256:") for one in hashes):
            raise ValueError("it has no --hash of the kind sha256, and pins use that kind")
        digests = sorted(one[7:].lower() for one in hashes if one.startswith("sha256:"))
        self.wants[kind].append({"text": text, "hashes": digests, "index": index, "at": self.at})

    def extend(self, option: str, values: list[Any]) -> None:
        if values:
            self.wants["options"].setdefault(option, []).extend(values)

    def add_links(self, place: str) -> None:
        if "://" not in place or place.startswith("file:"):
            for path in sorted(self.find(place).iterdir()):
                if path.name.endswith(ARCHIVES):
                    self.local_url(str(path))
            place = str(LOCAL)
        self.extend("find-links", [place])

    def read_line(self, line: str, kind: str) -> None:
        # A login is needed only when something is fetched.
        unset = re.search(r"\$\{(\w+)\}", without_logins(line))
        if unset:
            raise ValueError(f"the variable {unset[1]} is not set")
        text, *rest = re.split(r"(?:^|\s+)(?=-)", line, maxsplit=1)
        options = self.options.parse_args(shlex.split("".join(rest)))
        for editable in options.editable:
            # An image has no working tree to edit, so a repository is installed as usual.
            self.add(kind, editable if "://" in editable else f"./{editable}", [])
        if text:
            self.add(kind, text, options.hash)
        for place in options.find_links:
            self.add_links(place)
        for name in ["index-url", "extra-index-url", "trusted-host", "no-binary", "only-binary"]:
            self.extend(name, getattr(options, name.replace("-", "_")))
        self.extend("no-index", [True] * options.no_index)
        self.extend("pre", [True] * options.pre)
        folder = Path(self.at[0]).parent
        for names, inner in (options.requirement, kind), (options.constraint, "constraints"):
            for name in names:
                if "://" in name:
                    raise ValueError(f"{name} cannot be pinned; keep a copy beside this file")
                self.read_requirements(folder / name, inner)

    def read_requirements(self, path: Path, kind: str = "requirements") -> None:
        if path.resolve() in self.open_files:
            raise ValueError(f"{path} includes itself")
        if (path.resolve(), kind) not in self.seen:
            self.seen.add((path.resolve(), kind))
            self.open_files.append(path.resolve())
            for number, line in logical_lines(read_text(path)):
                self.at = [str(path), number]
                self.read_line(line, kind)
            self.open_files.pop()
