"""The requirements that a project declares, wherever it keeps them."""

import os
import re
from pathlib import Path
from typing import Any

import setup_script
from project import Needs, Project, UnreadableError, read


def lines_of(text: str) -> list[str]:
    joined = re.sub(r"\\\n", " ", text)
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in joined.splitlines())
    return [line for line in lines if line]


def is_local(line: str) -> bool:
    return bool(re.match(r"(-e|--editable)[ =]*(?!git\+)[^ =]|[./]", line))


def read_file(path: Path, seen: list[Path]) -> list[str]:
    """Returns a file's lines, with those of its includes. Adds all those files to `seen`."""
    if path in seen or not path.is_file():
        return []
    seen.append(path)
    lines = []
    for line in lines_of(read(path)):
        found = re.fullmatch(r"(-r|--requirement|-c|--constraint)[ =]*(.+)", line)
        more = read_file(Path(os.path.normpath(path.parent / found[2])), seen) if found else []
        lines += more if found and found[1] in ("-r", "--requirement") else [line]
    return lines


def requirements_among(lines: list[str]) -> list[str]:
    plain = (line for line in lines if not line.startswith("-") and not is_local(line))
    return [re.sub(r"\s+--hash.*", "", line) for line in plain]


def is_pinned(lines: list[str]) -> bool:
    wanted = requirements_among(lines)
    return bool(wanted) and all(re.search("==|@", line.partition(";")[0]) for line in wanted)


def take_file(project: Project, path: Path, needs: Needs) -> None:
    """The recipe names the file itself, unless that holds what no image can install."""
    seen: list[Path] = []
    path = Path(os.path.normpath(path))
    lines = read_file(path, seen)
    is_whole = all(map(project.holds, seen))
    if project.is_git_source and not is_whole:
        raise UnreadableError(f"{path.name} leads to a file outside the repository")
    local = [line for line in lines if is_local(line)]
    if local or not is_whole:
        needs.run += requirements_among(lines)
        needs.notes += [
            f"`{line}` of {path.name} is left out"
            for line in lines
            if (line in local or line.startswith("-")) and line.split()[-1] != "."
        ]
    elif lines:
        needs.files.append(project.relative(path))
        needs.companions += [project.relative(file) for file in seen[1:]]
        needs.listed += requirements_among(lines)


def poetry_range(text: str) -> str:
    """Converts Poetry's ^1.2 and ~1.2 to standard version specifiers."""
    parts = []
    for operator, version in re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+]*)", text.partition("|")[0]):
        if operator not in ("^", "~"):
            parts.append(f"{'==' if operator in ('', '=') else operator}{version}")
            continue
        numbers = [int(number) for number in re.findall(r"(?:^|\.)(\d+)", version)]
        first_set = next((i for i, number in enumerate(numbers) if number), len(numbers) - 1)
        place = first_set if operator == "^" else min(1, len(numbers) - 1)
        limit = ".".join(map(str, [*numbers[:place], numbers[place] + 1]))
        parts.append(f">={version},<{limit}")
    return parts[0].partition(",")[0].replace("==", ">=") if "|" in text else ",".join(parts)


def poetry_requirement(name: str, entry: dict[str, Any]) -> str:
    extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    revision = entry.get("rev") or entry.get("tag") or entry.get("branch")
    url = f"git+{entry['git']}{f'@{revision}' if revision else ''}" if "git" in entry else None
    url = url or entry.get("url")
    pythons = re.findall(r"([<>=!]+)([^,]+)", poetry_range(entry.get("python", "")))
    markers = [f"python_version {operator} '{version}'" for operator, version in pythons]
    markers += [f"({entry['markers']})"] if "markers" in entry else []
    markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
    wanted = f" @ {url} " if url else poetry_range(entry.get("version", ""))
    return f"{name}{extras}{wanted}{'; ' if markers else ''}{' and '.join(markers)}".strip()


def add_poetry(project: Project, needs: Needs) -> None:
    for name, value in (project.table("tool.poetry.dependencies") or {}).items():
        for choice in value if isinstance(value, list) else [value]:
            entry = choice if isinstance(choice, dict) else {"version": choice}
            if "path" in entry:
                needs.notes.append(f"the dependency {name}, a local folder, is left out")
            elif name != "python" and not entry.get("optional"):
                needs.run.append(poetry_requirement(name, entry))


def as_list(value: object) -> list[str]:
    if isinstance(value, str):
        return lines_of(value)
    return [str(line) for line in value if line] if isinstance(value, list | tuple | set) else []


def add_computed(project: Project, needs: Needs) -> None:
    """A source distribution's PKG-INFO lists the requirements that setup.py computed."""
    recorded = project.metadata.get_all("Requires-Dist", [])
    needs.run += [line for line in recorded if not re.search(r"\bextra\s*==", line)]
    for path in [] if recorded else project.folder.glob("*.egg-info/requires.txt"):
        recorded = lines_of(read(path).partition("\n[")[0])
        needs.run += requirements_among([line for line in recorded if line[0] != "["])
    if recorded:
        return
    named = [text for text in setup_script.strings(project) if re.fullmatch(r"[\w./-]+\.txt", text)]
    likely = [name for name in named if re.search(r"(requirements|runtime|common)\.txt", name)]
    for name in [*likely, "requirements.txt"]:
        if (project.folder / name).is_file():
            take_file(project, project.folder / name, needs)
            needs.notes.append(f"its dependencies are computed; the recipe takes those of {name}")
            return
    needs.notes.append("its dependencies are computed; add them to packages")


def add_run_requirements(project: Project, needs: Needs) -> None:
    in_script = setup_script.argument(project, "install_requires")
    in_settings = project.settings.get("options", "install_requires", fallback="").strip()
    files = as_list(project.table("tool.setuptools.dynamic.dependencies.file"))
    if in_settings.startswith("file:"):
        files, in_settings = in_settings.removeprefix("file:").split(","), ""
    for name in files:
        take_file(project, project.folder / name.strip(), needs)
    needs.run += as_list(project.table("project.dependencies"))
    if not needs.run:
        add_poetry(project, needs)
    needs.run += as_list(in_script) + lines_of(in_settings)
    if needs.run or files:
        return
    beside = project.folder / "requirements.txt"
    is_dynamic = "dependencies" in (project.table("project.dynamic") or [])
    if in_script is ... or (is_dynamic and in_script is None) or project.metadata["Requires-Dist"]:
        add_computed(project, needs)
    elif beside.is_file() and project.metadata:
        needs.notes.append("requirements.txt is left out, as the package declares no dependencies")
    else:
        take_file(project, beside, needs)


def add_build_requirements(project: Project, needs: Needs) -> None:
    needs.build += as_list(project.table("build-system.requires")) or ["setuptools"]
    needs.build += as_list(setup_script.argument(project, "setup_requires"))
    needs.build += lines_of(project.settings.get("options", "setup_requires", fallback=""))
    if not project.table("build-system.build-backend"):
        needs.build.append("setuptools")
