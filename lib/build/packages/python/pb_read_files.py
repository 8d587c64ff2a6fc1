"""usage: pb_read_files.py RECIPE-FOLDER FILE...

Reads the files of `pip_requirements` on the host, and prints what they ask for. It runs nothing
of theirs, and leaves the meaning of a requirement to the image's Python.
"""

from __future__ import annotations

import argparse
import codecs
import hashlib
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Iterator, NoReturn
from urllib.parse import quote, unquote, urlsplit

from pb_common import LOCAL, Json, Refusal, answer, normal_name, parse_toml, without_logins
from pb_lock_formats import check_choices, from_pylock, from_uv_lock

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

    def add_dependency(self, text: str, uv: Json) -> None:
        """Obeys tool.uv.sources, which may give a package another origin on each platform."""
        match = re.fullmatch(r"(?s) *([\w.-]+)( *\[.*?\])?([^;]*)(?:;(.*))?", text)
        if not match:
            raise ValueError(f'"{text}" is no requirement')
        name, head = normal_name(match[1]), match[1] + (match[2] or "")
        sources = {normal_name(key): one for key, one in uv.get("sources", {}).items()}
        listed = sources.get(name, [])
        listed = [
            one
            for one in (listed if isinstance(listed, list) else [listed])
            if one.get("extra", one.get("group")) in [None, *self.chosen]
        ]
        indexes = {one.get("name"): one["url"] for one in uv.get("index", [])}
        for source in listed:
            markers = " and ".join(f"({one})" for one in (match[4], source.get("marker")) if one)
            tail = f" ; {markers}" if markers else ""
            if "index" in source:
                self.add("requirements", head + match[3] + tail, [], indexes[source["index"]])
                continue
            ref = source.get("rev") or source.get("tag") or source.get("branch")
            place = source.get("url") or f"./{source.get('path', '')}"
            place = f"git+{source['git']}{f'@{ref}' if ref else ''}" if "git" in source else place
            place += f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
            self.add("requirements", f"{head} @ {place}{tail}", [])
        if all("marker" in source for source in listed):
            self.add("requirements", text, [])

    def read_project(self, path: Path, table: Json) -> None:
        project, tool = table.get("project", {}), table.get("tool", {})
        groups, uv = table.get("dependency-groups", {}), tool.get("uv", {})
        sets = {normal_name(key): one for key, one in groups.items()}
        extras = project.get("optional-dependencies", {})
        sets.update({normal_name(key): one for key, one in extras.items()})
        check_choices(self.chosen, {*sets})
        if "dependencies" in project.get("dynamic", []) or not (project or self.chosen):
            setuptools = tool.get("setuptools", {}).get("dynamic", {})
            files = setuptools.get("dependencies", {}).get("file")
            if not files:
                raise ValueError(
                    "it does not list its dependencies under [project]\n"
                    "export them as requirements.txt or pylock.toml, and name that file"
                )
            for name in [files] if isinstance(files, str) else files:
                self.read_requirements(path.parent / name)
        self.at = [str(path), 1]
        pending = [*project.get("dependencies", []), *({"include-group": c} for c in self.chosen)]
        included = set()
        for item in pending:
            own = isinstance(item, str) and re.fullmatch(r"([\w.-]+) *\[(.*)\]", item)
            if own and normal_name(own[1]) == normal_name(project.get("name", "")):
                pending += [{"include-group": name.strip()} for name in own[2].split(",")]
            elif isinstance(item, str):
                self.add_dependency(item, uv)
            elif normal_name(item["include-group"]) not in included:
                included.add(normal_name(item["include-group"]))
                pending += sets[normal_name(item["include-group"])]
        for text in uv.get("constraint-dependencies", []):
            self.add("constraints", text, [])
        self.extend("overrides", uv.get("override-dependencies", []))
        for index in uv.get("index", []):
            if not index.get("explicit"):
                plain = "find-links" if index.get("format") == "flat" else "extra-index-url"
                self.extend("index-url" if index.get("default") else plain, [index["url"]])

    def read(self, entry: str) -> None:
        match = re.fullmatch(r"(?s)(.*?)(?:\[([^/]*)\])?", entry)
        assert match
        path = Path(match[1])
        self.chosen = [normal_name(one) for one in re.findall(r"[^, ]+", match[2] or "")]
        self.at = []
        if path.name.endswith(ARCHIVES):
            self.at = [str(path), 1]
            return self.add("requirements", str(path.parent.resolve(True) / Path(entry).name), [])
        text = read_text(path)
        self.at = [str(path), 1]
        if path.suffix.lower() not in (".toml", ".lock") or not re.search(r"(?m)^\s*\[", text):
            check_choices(self.chosen, set())
            return self.read_requirements(path)
        table = parse_toml(text)
        if "package" not in table and "lock-version" not in table:
            return self.read_project(path, table)
        if "metadata" in table:
            raise ValueError("this is Poetry's or PDM's lock file; export it as pylock.toml")
        convert = from_pylock if "lock-version" in table else from_uv_lock
        self.wants["locks"].append({**convert(table, self.chosen, self.local_url), "at": self.at})

    def request(self) -> Json:
        """What a pin answers: neither comments, nor the files' places, nor logins count."""
        plain = json.loads(without_logins(json.dumps(self.wants)))
        for kind in ("requirements", "constraints", "locks"):
            for item in plain[kind]:
                del item["at"]
            plain[kind].sort(key=json.dumps)
        return {
            "requirements": [one["text"] for one in plain["requirements"]],
            "options": plain["options"],
            "sha256": hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest(),
        }


def main() -> Json:
    reader = Reader(Path(sys.argv[1]))
    try:
        for entry in sys.argv[2:]:
            reader.read(entry)
    except OSError as error:
        raise Refusal(f"cannot read {error.filename}: {error.strerror}", reader.at) from None
    except (KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"a field is missing or of the wrong type: {error}", reader.at) from None
    except (Refusal, ValueError) as error:
        raise Refusal(without_logins(str(error)), reader.at) from None
    logins = re.findall(r'https?://[^/\s"]*@[^\s"]*', json.dumps(reader.wants))
    return dict(wants=reader.wants, request=reader.request(), local=reader.local, logins=logins)


if __name__ == "__main__":
    answer(main)
