"""The project's own lock file, and the Python and CUDA that its requirements leave."""

import json
import operator
import re
from pathlib import Path
from typing import Any

import requirements
import setup_script
from project import Needs, Project, UnreadableError, name_of, read, read_toml

LOCKS = ["uv.lock", "pylock.toml", "pylock.*.toml", "poetry.lock", "pdm.lock", "Pipfile.lock"]
PINNED_LISTS = ["requirements.lock", "requirements[-_.]lock.txt", "constraints.txt"]
PYTHON_OF_SUITE = {"trixie": "3.13.5", "bookworm": "3.11.2"}
# PyPI's torch is built for CUDA 13 from this version on.
FIRST_TORCH_FOR_CUDA_13 = "2.11.0"
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def numbers_of(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"(?:^|\.)(\d+)", version.partition("+")[0])]


def allows(specifiers: str, version: str) -> bool:
    """Only the numbers of a release count, which is enough to choose a base."""
    own = numbers_of(version)
    for sign, text in re.findall(r"([<>=!~]=?)=?\s*(\d[\w.*]*)", specifiers.partition(";")[0]):
        bound = numbers_of(text)
        padded = (bound + [0] * len(own))[: len(own)]
        if sign in COMPARISONS:
            holds = COMPARISONS[sign](own, padded)
        elif sign == "~=":
            holds = own >= padded and own[: len(bound) - 1] == bound[:-1]
        else:
            holds = (own[: len(bound)] == bound) == (sign != "!=")
        if not holds:
            return False
    return True


def pin_of(package: dict[str, Any]) -> str:
    source = package.get("source", {})
    marker = package.get("marker") or package.get("markers") or ""
    marker = marker.get("main", "") if isinstance(marker, dict) else marker
    marker = marker or " or ".join(f"({text})" for text in package.get("resolution-markers", []))
    if "git" in source:
        wanted = " @ git+" + re.sub(r"(\?.*)?#", "@", source["git"]) + " "
    elif source.get("type") == "git":
        wanted = f" @ git+{source['url']}@{source['resolved_reference']} "
    else:
        wanted = f"=={package['version'].removeprefix('==')}"
    return f"{package['name']}{wanted}{'; ' if marker else ''}{marker}".strip()


def is_in_tree(package: dict[str, Any]) -> bool:
    source = package.get("source", {})
    kinds = {*source, *package, source.get("type")}
    return bool(kinds & {"editable", "virtual", "directory"})


def packages_of(path: Path) -> list[dict[str, Any]]:
    if path.name != "Pipfile.lock":
        lock = read_toml(path)
        return list(lock.get("package", lock.get("packages", [])))
    try:
        entries = json.loads(read(path)).get("default", {})
    except json.JSONDecodeError as error:
        raise UnreadableError(f"{path.name}: {error}") from error
    return [{"name": name, **entry} for name, entry in entries.items()]


def take_lock(project: Project, path: Path, needs: Needs) -> None:
    packages = packages_of(path)
    in_tree = [name_of(package["name"]) for package in packages if is_in_tree(package)]
    fetched = [package for package in packages if "version" in package and not is_in_tree(package)]
    needs.lock = project.relative(path)
    needs.pins = [pin_of(package) for package in fetched]
    locked = {name_of(package["name"]) for package in packages}
    missing = [line for line in needs.run if name_of(line) not in locked and ";" not in line]
    if missing:
        needs.notes.append(f"{needs.lock} lacks {', '.join(missing)}, so no version is kept there")
    # A recipe reads these two itself, with their hashes and indexes. Others only give versions.
    if path.name.startswith("pylock.") or (path.name == "uv.lock" and in_tree == [needs.name]):
        needs.files.append(needs.lock)
        if path.name == "uv.lock":
            needs.companions.append(project.relative(path.with_name("pyproject.toml")))
        needs.listed += needs.run
        needs.run = [line for line in needs.run if name_of(line) not in locked]
    elif path.name == "Pipfile.lock" and not needs.run:
        needs.run = list(needs.pins)
    for package in fetched:
        tags = set(re.findall(r"-cp3(\d+)-(\w+)-", json.dumps(package)))
        if tags and ";" not in pin_of(package) and all(abi != "abi3" for _, abi in tags):
            minors = {minor for minor, _ in tags}
            served = [s for s in needs.suites if PYTHON_OF_SUITE[s].split(".")[1] in minors]
            needs.suites = served or needs.suites


def add_lock(project: Project, needs: Needs) -> None:
    found = [path for pattern in LOCKS for path in sorted(project.folder.glob(pattern))]
    if found:
        take_lock(project, found[0], needs)
    for pattern in [*PINNED_LISTS, "requirements.txt"]:
        for path in sorted(project.folder.glob(pattern)):
            seen: list[Path] = []
            lines = requirements.read_file(path, seen)
            is_taken = project.relative(path) in needs.files + needs.companions
            if is_taken or not requirements.is_pinned(lines) or not all(map(project.holds, seen)):
                continue
            found.append(path)
            if not needs.lock:
                needs.lock = project.relative(path)
                wanted = requirements.requirements_among(lines)
                needs.pins = [re.sub(r"\[[^]]*\]", "", line, count=1) for line in wanted]
                if not needs.run and needs.is_application and not needs.files:
                    requirements.take_file(project, path, needs)
    needs.notes += [
        f"it also has {path.name}; the recipe takes the versions of {needs.lock}"
        for path in found[1:]
    ]
    for name in ("environment.yml", "environment.yaml", "conda-lock.yml", "pixi.lock"):
        if (project.folder / name).is_file():
            needs.notes.append(f"{name} is for conda, and is not read")


def choose_suites(project: Project, needs: Needs) -> None:
    ranges = [
        project.table("project.requires-python"),
        setup_script.argument(project, "python_requires"),
        project.settings.get("options", "python_requires", fallback=""),
        requirements.poetry_range(project.table("tool.poetry.dependencies.python") or ""),
    ]
    wanted = ",".join(text for text in ranges if text and isinstance(text, str))
    needs.suites = [suite for suite, python in PYTHON_OF_SUITE.items() if allows(wanted, python)]
    if not needs.suites:
        needs.notes.append(f"it needs Python {wanted}; make sure that the base has such a one")


def prefer_tested_python(project: Project, needs: Needs) -> None:
    """Each Python removes parts of the C API, and few projects state an upper bound."""
    classifiers = [
        project.table("project.classifiers"),
        project.metadata.get_all("Classifier"),
        project.settings.get("metadata", "classifiers", fallback=""),
        project.setup_text,
    ]
    minors = re.findall(r"Programming Language :: Python :: 3\.(\d+)", str(classifiers))
    # These builds often need newer tools than an older release has.
    needs_new_tools = needs.uses_torch or {"cargo", "cmake", "ninja-build"} & set(needs.tools)
    if minors and needs.compiles and not needs_new_tools:
        tested = max(map(int, minors))
        needs.suites.sort(key=lambda suite: max(numbers_of(PYTHON_OF_SUITE[suite])[1], tested))


def choose_cuda(needs: Needs) -> None:
    wanted = needs.pins + needs.run + needs.listed + needs.build
    torch = [line for line in wanted if name_of(line) == "torch"]
    if any(re.search(r"\+cu1[12]", line) for line in torch):
        needs.cuda = "12"
    if needs.cuda or all(allows(line, FIRST_TORCH_FOR_CUDA_13) for line in torch):
        return
    runtimes = (re.match(r"nvidia-cuda-runtime==(\d+\.\d+)", line) for line in needs.pins)
    newer = [f"2.{minor}.{patch}" for minor in range(11, 30) for patch in range(3)]
    is_new = any(all(allows(line, version) for line in torch) for version in newer)
    needs.cuda = next((found[1] for found in runtimes if found), "13.0" if is_new else "12")
