"""Turns uv.lock and pylock.toml into one graph.

A graph has `packages` and `roots`. A root, like a dependency, is an edge: the index of a package
(`to`), a `marker` and `extras`. A package has a name, a version, `needs`, `extras` (edges by
name) and one origin: `files`, `git` or `folder`.
"""

from __future__ import annotations

import re
from typing import Callable
from urllib.parse import parse_qs, urlsplit

from pb_common import Json, Refusal, normal_name

# Gives the URL of a file that a lock file names by its path.
Locate = Callable[[str], str]


def settle(marker: str | None, pattern: str, holds: Callable[[re.Match[str]], bool]) -> str | None:
    """Decides the terms on extras and groups, which the markers of an old pip do not know."""
    return marker and re.sub(
        pattern, lambda term: f"python_version {'>' if holds(term) else '<'} '0'", marker
    )


def check_choices(chosen: list[str], offered: set[str]) -> None:
    for name in chosen:
        if name not in offered:
            there = ", ".join(sorted(offered)) or "none"
            raise Refusal(f'there is no extra or dependency group "{name}"; it has: {there}')


def check_conflicts(chosen: list[str], conflicts: list[list[Json]]) -> None:
    for members in conflicts:
        both = sorted({str(one.get("extra", one.get("group"))) for one in members} & {*chosen})
        if len(both) > 1:
            raise Refusal(f"the project says that {' and '.join(both)} conflict; choose one")


def file_of(entry: Json, locate: Locate) -> Json:
    kind, _, digest = entry.get("hash", "").partition(":")
    sha256 = entry.get("hashes", {kind: digest}).get("sha256")
    return {"url": entry.get("url") or locate(entry["path"]), "sha256": sha256}


def from_pylock(lock: Json, chosen: list[str], locate: Locate) -> Json:
    if not str(lock.get("lock-version")).startswith("1."):
        raise Refusal(f"its lock-version is {lock.get('lock-version')}, and only 1.x can be read")
    check_choices(chosen, {*lock.get("extras", []), *lock.get("dependency-groups", [])})
    enabled = {*chosen, *lock.get("default-groups", [])}
    packages, roots = [], []
    for number, entry in enumerate(lock.get("packages", [])):
        package = {"name": normal_name(entry["name"]), "version": entry.get("version")}
        if "vcs" in entry:
            vcs = entry["vcs"]
            if vcs.get("type") != "git" or "url" not in vcs:
                raise Refusal(f"{entry['name']} comes from a repository that is no git URL")
            package.update(git=vcs["url"], ref=vcs["commit-id"])
        elif "directory" in entry:
            package["folder"] = entry["directory"]["path"]
        else:
            others = [entry[key] for key in ("sdist", "archive") if key in entry]
            package["files"] = [file_of(one, locate) for one in entry.get("wheels", []) + others]
            package["direct"] = "archive" in entry
        package["subdirectory"] = entry.get("vcs", entry.get("archive", {})).get("subdirectory")
        marker = settle(
            entry.get("marker"),
            r"""["']([^"']+)["'] +(not +)?in +(?:extras|dependency_groups)""",
            lambda term: (term[1] in enabled) != bool(term[2]),
        )
        packages.append(package)
        roots.append({"to": number, "marker": marker})
    return {"packages": packages, "roots": roots, "python": lock.get("requires-python")}


def origin_in_uv_lock(entry: Json, locate: Locate) -> Json:
    source = entry.get("source", {})
    if "git" in source:
        url = urlsplit(source["git"])
        return {
            "git": url._replace(query="", fragment="").geturl(),
            "ref": url.fragment,
            "subdirectory": parse_qs(url.query).get("subdirectory", [None])[0],
        }
    for kind in ("editable", "virtual", "directory"):
        if kind in source:
            return {"folder": source[kind]}
    files = entry.get("wheels", []) + ([entry["sdist"]] if "sdist" in entry else [])
    if "registry" not in source:
        files = [{**one, **source} for one in files]
    elif "://" not in source["registry"]:
        files = [{**one, "path": f"{source['registry']}/{one.get('path')}"} for one in files]
    return {
        "files": [file_of(one, locate) for one in files],
        "direct": "registry" not in source,
        "subdirectory": source.get("subdirectory"),
    }


def from_uv_lock(lock: Json, chosen: list[str], locate: Locate) -> Json:
    if lock.get("version") != 1:
        raise Refusal(f"its version is {lock.get('version')}, and only 1 can be read")
    check_conflicts(chosen, lock.get("conflicts", []))
    entries = lock.get("package", [])
    origins = [origin_in_uv_lock(entry, locate) for entry in entries]
    by_name: dict[str, list[int]] = {}
    for number, entry in enumerate(entries):
        by_name.setdefault(entry["name"], []).append(number)
    members = lock.get("manifest", {}).get("members", [])
    tops = [number for number, origin in enumerate(origins) if origin.get("folder") == "."]
    tops = tops or [by_name[name][0] for name in members]
    if not tops:
        raise Refusal("it has no entry for its own project; write it again with `uv lock`")
    names = [entries[top]["name"] for top in tops]
    # This is how uv's markers spell extras and groups that exclude one another.
    enabled = {
        f"{kind}-{len(name)}-{name}-{choice}"
        for kind in ("extra", "group")
        for name in names
        for choice in chosen
    }

    def edge(need: Json) -> Json:
        (number,) = (
            one
            for one in by_name[need["name"]]
            if all(entries[one].get(key) == need[key] for key in {"version", "source"} & {*need})
        )
        marker = settle(
            need.get("marker"),
            r"extra (==|!=) '([^']+)'",
            lambda term: (term[2] in enabled) == (term[1] == "=="),
        )
        return {"to": number, "marker": marker, "extras": need.get("extra", [])}

    packages = []
    for entry, origin in zip(entries, origins):
        sets = {**entry.get("dev-dependencies", {}), **entry.get("optional-dependencies", {})}
        origin["needs"] = list(map(edge, entry.get("dependencies", [])))
        origin["extras"] = {name: list(map(edge, needs)) for name, needs in sets.items()}
        packages.append({"name": entry["name"], "version": entry.get("version"), **origin})
    check_choices(chosen, {name for top in tops for name in packages[top]["extras"]})
    roots = [{"to": top, "extras": chosen} for top in tops]
    return {"packages": packages, "roots": roots, "python": lock.get("requires-python")}
