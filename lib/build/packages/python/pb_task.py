"""What a pip step asks for, and the rules under which it is resolved over this image."""

from __future__ import annotations

import ast
import re
import subprocess
import sys
from pathlib import Path

from pb_choose import entry_of, reachable
from pb_common import LOCAL, Json, Refusal, file_name, without_logins
from pb_image import installed, remembered, without_unmet_needs
from pb_requirement import parse
from pb_solvers import with_pip, with_uv
from pip._vendor.packaging.specifiers import SpecifierSet
from pip._vendor.packaging.version import Version

LISTS = "extra-index-url find-links trusted-host no-binary only-binary constraint index-url"


class Missing(Exception):
    """Asks the host for downloads. Its argument lists the entries to fetch."""


def options_of_pip() -> Json:
    """The image's pip.conf and PIP_ variables, which uv would not read."""
    command = [sys.executable, "-m", "pip", "config", "list"]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    options: Json = {}
    for section in ("global", "install", ":env:"):
        for name, quoted in re.findall(rf"(?m)^{section}\.([\w-]+)=(.*)", lines):
            value = ast.literal_eval(quoted)
            if name in LISTS.split():
                options[name] = value.split()
            elif name in ("pre", "no-index"):
                options[name] = [True] * (value.lower() in ("1", "true", "yes", "on"))
    links = options.get("find-links", [])
    return {**options, "find-links": [one for one in links if ":" in one or Path(one).exists()]}


def key_of(entry: Json) -> str:
    return f"{entry['url']} {entry.get('ref', '')}".strip()


def is_same(entry: Json, other: Json | None) -> bool:
    return bool(other and Version(entry["version"]) == Version(other["version"]))


class Task:
    def __init__(self, task: Json) -> None:
        self.task, files = task, task["files"]
        self.image = remembered("image", installed)
        self.notes: list[str] = []
        listed = [parse(item) for item in task["listed"]]
        self.named = {want.name for want in listed if want.applies}
        pairs = [(item, parse(item)) for item in files.get("requirements", [])]
        self.sources = {w.name: item["index"] for item, w in pairs if w.applies and item["index"]}
        self.wants = [want for want in listed + [w for _, w in pairs] if want.applies]
        self.constraints = [w for w in map(parse, files.get("constraints", [])) if w.applies]
        self.hashes = {w.name: w.hashes for w in self.constraints + self.wants if w.hashes}
        self.options = self.gather_options(files.get("options", {}))
        self.vendors = {
            name: without_unmet_needs(one, self.image)
            for name, one in self.image.items()
            if one["vendor"] and name not in self.named
        }
        self.image.update(self.vendors)
        for name in sorted({*self.vendors} & {*self.sources}):
            self.notes.append(
                f"the vendor build {name} {self.image[name]['version']} stays, though the "
                f"project takes {name} from {without_logins(self.sources[name])}"
            )
        self.locked: dict[str, Json] = {}
        for lock in files.get("locks", []):
            self.take_lock(lock)
        # By name and version, the metadata of the packages that the resolver could not build.
        self.described: dict[tuple[str, str], Json] = {}

    def gather_options(self, of_files: Json) -> Json:
        options = remembered("options", options_of_pip)
        options["index-url"] = self.task["host_index"] or options.get("index-url", [])
        for name, values in of_files.items():
            options[name] = options.get(name, []) + values
        options["index-url"] += self.task["index"]
        mains = sorted({*map(without_logins, of_files.get("index-url", []) + self.task["index"])})
        if len(mains) > 1:
            main = without_logins(options["index-url"][-1])
            self.notes.append(
                f"of the main indexes {' and '.join(mains)}, only {main} is asked; "
                "list the others under pip_extra_index"
            )
        self.trusted = self.task["extra_index"] + options.get("trusted-index-url", [])
        options["extra-index-url"] = self.trusted + options.get("extra-index-url", [])
        return options

    def take_lock(self, lock: Json) -> None:
        def vendor_serves(package: Json) -> bool:
            there = self.image.get(package["name"], {})
            wanted = SpecifierSet(f"=={package['version'] or 0}")
            return bool(there.get("vendor") and wanted.contains(there["version"], prereleases=True))

        for package in reachable(lock, vendor_serves):
            name = package["name"]
            if "folder" in package:
                if package["folder"] != ".":
                    self.notes.append(
                        f"{name} is left out, since it is the folder {package['folder']}; "
                        "build it as a component"
                    )
                continue
            entry = entry_of(package, [])
            if name in self.vendors:
                cause = f"it has {name} {package['version']}, and {self.vendor_cure(name)}"
                raise Refusal(cause, lock["at"])
            if self.locked.setdefault(name, entry).get("version") != entry.get("version"):
                other = self.locked[name].get("version")
                raise Refusal(
                    f"it has {name} {package['version']}, and another lock file has {other}",
                    lock["at"],
                )
        for want in self.wants + self.constraints:
            version = self.locked.get(want.name or "", {}).get("version")
            if version and not SpecifierSet(want.specifier).contains(version, prereleases=True):
                raise Refusal(
                    f"it has {want.name} {version}, which does not meet {want.line}\n"
                    "the packages of a lock file stay as they are, so change it in the project",
                    lock["at"],
                )
            if want.extras and want.name in self.locked:
                raise Refusal(
                    f"{want.line} asks for an extra of a locked package; add it to the lock file"
                )

    def vendor_cure(self, name: str) -> str:
        return (
            f"the image's vendor build {name} {self.vendors[name]['version']} is never replaced "
            f"unasked\nask for versions that suit it, or list {name} under pip to replace it"
        )

    def fetched(self, entries: list[Json]) -> list[Json]:
        """The entries with their `path`, and with their hash or commit."""
        known, kept = self.task["fetched"], self.task["commits"]
        missing = [
            {
                **{key: one[key] for key in {"url", "sha256", "subdirectory"} & {*one}},
                "key": key_of(one),
                "ref": kept.get(key_of(one), one.get("ref")),
            }
            for one in entries
            if key_of(one) not in known
        ]
        if missing:
            raise Missing(missing)
        asked = ("key", "ref", "subdirectory")
        learned = {
            key: {k: v for k, v in one.items() if k not in asked} for key, one in known.items()
        }
        return [{**one, **learned[key_of(one)]} for one in entries]

    def pinnable(self, entry: Json) -> Json:
        if entry["url"].startswith(("http:", "https:", "git+")):
            return entry
        name = file_name(entry["url"])
        if not (LOCAL / name).exists():
            raise Refusal(
                f"{name} is a file of the image, which cannot be pinned; make it a component"
            )
        return {**entry, "url": f"file:./{entry['url'].rpartition('/')[2]}"}

    def solve(self, lines: list[str], **changes: object) -> list[Json]:
        """The entries that the image lacks, other than the fixed ones."""
        problem: Json = {
            "requirements": lines,
            "constraints": [],
            "fixed": list(self.vendors.values()),
            "image": list(self.image.values()),
            "described": list(self.described.values()),
            "versions": {},
            "options": self.options,
            "sources": {},
            "later": [],
            "no_deps": False,
            "trusts_in_order": bool(self.trusted),
            **changes,
        }
        uv = self.task["uv"]
        if not lines:
            return []
        packages = remembered(problem, lambda: with_uv(problem, uv) if uv else with_pip(problem))
        fixed = {one["name"] for one in problem["fixed"]}
        image = {one["name"]: one for one in problem["image"]}
        return [
            self.pinnable(entry_of(one, self.hashes.get(one["name"], [])))
            for one in packages
            if one["name"] not in fixed
            and (one.get("direct") or "git" in one or not is_same(one, image.get(one["name"])))
        ]
