"""Reads the dependencies of a pyproject.toml, with the settings of [tool.uv]."""

from __future__ import annotations

import re
from pathlib import Path

from pb_common import Json, normal_name, parse_toml
from pb_lock_formats import check_choices, check_conflicts
from pb_requirements_file import Reader, read_text

REQUIREMENT = r"(?s) *([\w.-]+)( *\[.*?\])?([^;]*)(?:;(.*))?"
NOT_OBEYED = """dependency-metadata exclude-newer exclude-newer-package index-strategy resolution
    no-binary no-binary-package no-build no-build-package no-sources torch-backend"""


def settings_of(path: Path, table: Json) -> Json:
    """A member of a workspace inherits those of its root."""
    own: Json = table.get("tool", {}).get("uv", {})
    for folder in [] if "workspace" in own else path.resolve().parent.parents:
        file = folder / "pyproject.toml"
        root = parse_toml(read_text(file)).get("tool", {}).get("uv", {}) if file.exists() else {}
        members = root.get("workspace", {}).get("members", [])
        if any(path.resolve().parent in folder.glob(one) for one in members):
            sources = {
                name: {**one, "path": str(folder / one["path"])} if "path" in one else one
                for name, one in root.get("sources", {}).items()
            }
            return {
                **root,
                **own,
                "sources": {**sources, **own.get("sources", {})},
                "index": own.get("index", []) + root.get("index", []),
            }
    return own


def add_dependency(reader: Reader, text: str, uv: Json, chosen: list[str]) -> None:
    """tool.uv.sources may give a package another origin on each platform."""
    match = re.fullmatch(REQUIREMENT, text)
    if not match:
        raise ValueError(f'"{text}" is no requirement')
    name, head = normal_name(match[1]), match[1] + (match[2] or "")
    listed = {normal_name(key): one for key, one in uv.get("sources", {}).items()}.get(name, [])
    sources = [
        one
        for one in (listed if isinstance(listed, list) else [listed])
        if one.get("extra", one.get("group")) in [None, *chosen]
    ]
    indexes = {one.get("name"): one["url"] for one in reversed(uv.get("index", []))}
    for source in sources:
        markers = " and ".join(f"({one})" for one in (match[4], source.get("marker")) if one)
        tail = f" ; {markers}" if markers else ""
        if source.get("workspace"):
            raise ValueError(f"{name} is a member of the workspace; name the workspace's uv.lock")
        if "index" in source:
            reader.add("requirements", head + match[3] + tail, [], indexes[source["index"]])
            continue
        ref = source.get("rev") or source.get("tag") or source.get("branch")
        place = source.get("url") or str(
            Path(reader.at[0]).parent.resolve() / source.get("path", "")
        )
        place = f"git+{source['git']}{f'@{ref}' if ref else ''}" if "git" in source else place
        place += f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
        reader.add("requirements", f"{head} @ {place}{tail}", [])
    if all("marker" in source for source in sources):
        reader.add("requirements", text, [])


def add_settings(reader: Reader, uv: Json) -> None:
    for text in uv.get("constraint-dependencies", []):
        reader.add("constraints", text, [])
    reader.extend("overrides", uv.get("override-dependencies", []))
    excluded = uv.get("exclude-dependencies", [])
    reader.extend("overrides", [f"{name}; sys_platform == 'none'" for name in excluded])
    reader.extend("pre", [True] * (uv.get("prerelease") == "allow"))
    reader.extend("no-index", [True] * bool(uv.get("no-index")))
    indexes = [one for one in uv.get("index", []) if not one.get("explicit")]
    indexes += [{"url": url} for url in uv.get("extra-index-url", [])]
    indexes += [{"url": uv["index-url"], "default": True}] if "index-url" in uv else []
    indexes += [{"url": url, "format": "flat"} for url in uv.get("find-links", [])]
    for index in indexes:
        if index.get("format") == "flat":
            reader.add_links(index["url"])
        elif index.get("default"):
            reader.extend("index-url", [index["url"]])
        else:
            reader.extend("trusted-index-url", [index["url"]])
    for key in sorted({*uv} & {*NOT_OBEYED.split()}):
        reader.warn(f"tool.uv.{key} is not obeyed; name the project's uv.lock to get its effect")


def read_project(reader: Reader, path: Path, table: Json, chosen: list[str]) -> None:
    project, tool, uv = table.get("project", {}), table.get("tool", {}), settings_of(path, table)
    sets = {**table.get("dependency-groups", {}), **project.get("optional-dependencies", {})}
    sets = {normal_name(key): one for key, one in sets.items()}
    check_choices(chosen, {*sets})
    check_conflicts(chosen, uv.get("conflicts", []))
    is_poetrys = "dependencies" in tool.get("poetry", {}) and "dependencies" not in project
    if "dependencies" in project.get("dynamic", []) or is_poetrys or not (project or chosen):
        files = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file")
        if not files:
            raise ValueError(
                "it does not list its dependencies under [project]\n"
                "export them as requirements.txt or pylock.toml, and name that file"
            )
        for name in [files] if isinstance(files, str) else files:
            reader.read_requirements(path.parent / name)
    reader.at = [str(path), 1]
    pending = [*project.get("dependencies", []), *({"include-group": one} for one in chosen)]
    included = set()
    for item in pending:
        own = isinstance(item, str) and re.fullmatch(r"([\w.-]+) *\[(.*)\]", item)
        if own and normal_name(own[1]) == normal_name(project.get("name", "")):
            pending += [{"include-group": name.strip()} for name in own[2].split(",")]
        elif isinstance(item, str):
            add_dependency(reader, item, uv, chosen)
        elif normal_name(item["include-group"]) not in included:
            included.add(normal_name(item["include-group"]))
            pending += sets[normal_name(item["include-group"])]
    add_settings(reader, uv)
    if "requires-python" in project:
        # A lock with no packages holds the image to that Python.
        python = project["requires-python"]
        reader.wants["locks"].append(
            {"packages": [], "roots": [], "python": python, "at": reader.at}
        )


def warn_if_stale(reader: Reader, path: Path, lock: Json) -> None:
    """uv.lock repeats the requirements that it was made for."""

    def clauses(specifier: str) -> set[str]:
        return set(re.findall(r"[^\s,()]+", specifier.replace(" ", "")))

    file = path.with_name("pyproject.toml")
    project = parse_toml(read_text(file)).get("project", {}) if file.exists() else {}
    tops = [one for one in lock["package"] if "." in one.get("source", {}).values()]
    locked = [need for top in tops for need in top.get("metadata", {}).get("requires-dist", [])]
    for text in project.get("dependencies", []):
        match = re.fullmatch(REQUIREMENT, text)
        if match and not any(
            need["name"] == normal_name(match[1])
            and (
                {*need} & {"git", "url", "path", "editable", "directory", "virtual"}
                or clauses(need.get("specifier", "")) == clauses(match[3])
            )
            for need in locked
        ):
            reader.warn(f'it was not made for "{text}" of pyproject.toml; run `uv lock`')
