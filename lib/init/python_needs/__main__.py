"""Prints what a Python project needs as JSON, without running any of its code.

The arguments are the top of the source, the project's folder in it, and `git` for a git source.
"""

import dataclasses
import json
import sys
from pathlib import Path

import backend
import locks
import requirements
import setup_script
from project import Needs, Project, UnreadableError, name_of


def is_application(project: Project) -> bool:
    if False in (project.table("tool.uv.package"), project.table("tool.poetry.package-mode")):
        return True
    if project.setup_text or project.table("build-system") or project.table("tool.uv.package"):
        return False
    # uv installs no project that lacks a build system, while pip falls back on setuptools.
    if not project.table("project") or (project.folder / "uv.lock").is_file():
        return True
    module = name_of(project.table("project.name") or "").replace("-", "_")
    has_package = any((project.folder / name).exists() for name in ("src", module, f"{module}.py"))
    return not has_package and not project.table("tool.setuptools")


def survey(project: Project) -> Needs:
    names = [
        project.table("project.name"),
        project.table("tool.poetry.name"),
        project.metadata["Name"],
        project.settings.get("metadata", "name", fallback=None),
        setup_script.argument(project, "name"),
    ]
    name = next((name_of(name) for name in names if isinstance(name, str)), "")
    needs = Needs(name, is_application(project))
    requirements.add_run_requirements(project, needs)
    locks.choose_suites(project, needs)
    locks.add_lock(project, needs)
    if not needs.is_application:
        requirements.add_build_requirements(project, needs)
        setup_script.add_needs(project, needs)
        backend.add_needs(project, needs)
    locks.prefer_tested_python(project, needs)
    locks.choose_cuda(needs)
    needs.tools = sorted(set(needs.tools))
    return needs


def main() -> None:
    top = Path(sys.argv[1]).resolve()
    try:
        needs = survey(Project(top, top / sys.argv[2], "git" in sys.argv[3:]))
    except UnreadableError as error:
        sys.exit(str(error))
    except (AttributeError, KeyError, TypeError) as error:
        sys.exit(f"pyproject.toml or its lock file has an entry of the wrong form: {error!r}")
    json.dump(dataclasses.asdict(needs), sys.stdout)


main()
