"""Chooses packages from a lock file, and for each the file that suits the image."""

from __future__ import annotations

import functools
import platform
import sys
from typing import Callable

from pb_common import Json, Refusal, file_name, without_logins
from pip._vendor.packaging.markers import Marker
from pip._vendor.packaging.specifiers import SpecifierSet
from pip._vendor.packaging.tags import Tag, parse_tag, sys_tags


@functools.lru_cache(maxsize=None)
def tag_ranks() -> dict[Tag, int]:
    return {tag: rank for rank, tag in reversed(list(enumerate(sys_tags())))}


def rank(url: str) -> tuple[int, int] | None:
    """Ranks a file as pip does: lower is better. Returns None for another platform's wheel."""
    name = file_name(url)
    if not name.endswith(".whl"):
        return len(tag_ranks()), 0
    parts = name[: -len(".whl")].split("-")
    ranks = [tag_ranks()[tag] for tag in parse_tag("-".join(parts[-3:])) if tag in tag_ranks()]
    build = int(parts[2]) if len(parts) == 6 and parts[2].isdigit() else 0
    return (min(ranks), -build) if ranks else None


def entry_of(package: Json, hashes: list[str]) -> Json:
    """Returns the package's entry for a pin. Its file must have one of `hashes`, if any."""
    entry = {key: package.get(key) for key in ("name", "version", "subdirectory", "direct")}
    title = f"{package['name']} {package['version'] or ''}".strip()
    if "folder" in package:
        raise Refusal(
            f"{title} would come from a folder, which cannot be pinned; make it a component"
        )
    if "git" in package:
        entry.update(url=f"git+{without_logins(package['git'])}", ref=package["ref"])
    else:
        files = [one for one in package["files"] if rank(one["url"])]
        if not files:
            python = f"Python {platform.python_version()} on {platform.machine()}"
            raise Refusal(f"{title} has no file for the image's {python}")
        allowed = [one for one in files if not hashes or one["sha256"] in [None, *hashes]]
        if not allowed:
            raise wrong_hash(files[0])
        best = min(allowed, key=lambda one: rank(one["url"]) or ())
        entry.update(url=without_logins(best["url"]), sha256=best["sha256"])
        if not entry["version"] and file_name(best["url"]).endswith(".whl"):
            entry["version"] = file_name(best["url"]).split("-")[1]
    return {key: value for key, value in entry.items() if value}


def wrong_hash(file: Json) -> Refusal:
    return Refusal(
        f"{file_name(file['url'])} has the SHA-256 {file['sha256']}, which is none of those that "
        "are asked for\nthe file may have been replaced; if it is right, add its hash"
    )


def reachable(lock: Json, is_provided: Callable[[Json], bool]) -> list[Json]:
    """The packages that this platform needs. What only a provided one needs is left out."""
    python = platform.python_version()
    if not SpecifierSet(lock["python"] or "").contains(python, prereleases=True):
        cause = f"it is for Python {lock['python']}, and the image has {python} in {sys.prefix}"
        raise Refusal(f"{cause}\nchoose a base with such a Python", lock["at"])
    reached: dict[int, set[str | None]] = {}
    edges = list(lock["roots"])
    for edge in edges:
        package = lock["packages"][edge["to"]]
        if edge.get("marker") and not Marker(edge["marker"]).evaluate() or is_provided(package):
            continue
        followed = reached.setdefault(edge["to"], set())
        for extra in {None, *edge.get("extras", [])} - followed:
            followed.add(extra)
            edges += package["extras"].get(extra, []) if extra else package.get("needs", [])
    return [lock["packages"][number] for number in sorted(reached)]
