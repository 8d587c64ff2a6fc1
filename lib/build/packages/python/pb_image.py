"""The distributions that an image has, and stand-ins for them that a resolver can read."""

from __future__ import annotations

import hashlib
import importlib.metadata
import json
import subprocess
import sys
import zipfile
from email.message import Message
from pathlib import Path
from typing import Any, Callable, TypeVar

from pb_common import Json, normal_name
from pip._vendor.packaging.requirements import InvalidRequirement, Requirement
from pip._vendor.packaging.version import InvalidVersion, Version

WORK = Path("/tmp/primusbuild-python")
T = TypeVar("T")


def remembered(key: Any, work: Callable[[], T]) -> T:
    """The resolver starts again after each download, so earlier results are kept on disk."""
    path = WORK / "memos" / hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    if not path.exists():
        text = json.dumps(work())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    result: T = json.loads(path.read_text())
    return result


def run(*argv: Any, **options: Any) -> tuple[bool, str]:
    """Returns whether the command succeeded, and its output, which is also logged."""
    lines = []
    with subprocess.Popen(
        argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", **options
    ) as process:
        for line in process.stdout or []:
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode == 0, "".join(lines)


def valid_requirements(lines: list[str]) -> list[str]:
    valid = []
    for line in lines:
        try:
            valid.append(str(Requirement(line)))
        except InvalidRequirement:
            print(f"passing over the malformed requirement {line}")
    return valid


def describe(metadata: Message, requires: list[str]) -> Json:
    return {
        "name": normal_name(metadata["Name"]),
        "version": str(Version(metadata["Version"])),
        "requires": valid_requirements(requires),
        "extras": metadata.get_all("Provides-Extra") or [],
    }


def installed() -> dict[str, Json]:
    """Maps names to distributions. A copy that an earlier folder shadows is left out."""
    found: dict[str, Json] = {}
    for one in importlib.metadata.distributions(path=sys.path[1:]):
        try:
            entry = describe(one.metadata, one.requires or [])  # type: ignore[arg-type]
        except (InvalidVersion, TypeError):
            continue
        owner = (one.read_text("INSTALLER") or "").strip()
        in_debian = str(one.locate_file("")).startswith("/usr/lib/python3/")
        entry["system"] = in_debian or owner in ("debian", "rpm")
        # Debian marks its builds too, as in 2.9.1+debian, and pip may shadow those.
        entry["vendor"] = "+" in entry["version"] and not entry["system"]
        found.setdefault(entry["name"], entry)
    return found


def without_unmet_needs(entry: Json, image: dict[str, Json]) -> Json:
    """Vendors often ship other versions than their own builds ask for, and mean it."""

    def is_unmet(need: Requirement) -> bool:
        if need.marker and not need.marker.evaluate({"extra": ""}):
            return False
        there = image.get(normal_name(need.name))
        return not there or not need.specifier.contains(there["version"], prereleases=True)

    return {
        **entry,
        "requires": [one for one in entry["requires"] if not is_unmet(Requirement(one))],
    }


def write_stub(entry: Json, folder: Path) -> Path:
    """A wheel with the metadata of `entry` and no files. It is never installed."""
    stem = f"{entry['name'].replace('-', '_')}-{entry['version']}"
    lines = ["Metadata-Version: 2.1", f"Name: {entry['name']}", f"Version: {entry['version']}"]
    lines += [f"Provides-Extra: {extra}" for extra in entry.get("extras", [])]
    lines += [f"Requires-Dist: {need}" for need in entry.get("requires", [])]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path
