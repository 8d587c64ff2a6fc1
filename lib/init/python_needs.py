"""Prints a Python project's requirements as JSON, without running any of its code."""

import ast
import configparser
import json
import sys
import tomllib
from pathlib import Path


def read(path: Path) -> str:
    return path.read_text("utf-8-sig") if path.is_file() else ""


def requirements_in(text: str) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("-")]


def setup_argument(setup: ast.Module, name: str, folder: Path) -> list[str]:
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in ast.walk(setup)
        if isinstance(node, ast.Assign)
    }
    for node in ast.walk(setup):
        if isinstance(node, ast.keyword) and node.arg == name:
            try:
                value = ast.literal_eval(assigned.get(ast.unparse(node.value), node.value))
            except ValueError:
                print(f"setup.py computes {name}; check the recipe's pip list", file=sys.stderr)
                return requirements_in(read(folder / "requirements.txt"))
            return requirements_in(value) if isinstance(value, str) else list(value)
    return []


def main() -> None:
    folder = Path(sys.argv[1])
    project = tomllib.loads(read(folder / "pyproject.toml"))
    setup = ast.parse(read(folder / "setup.py"))
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(read(folder / "setup.cfg"))
    build = project.get("build-system", {}).get("requires", ["setuptools"])
    build += setup_argument(setup, "setup_requires", folder)
    run = project.get("project", {}).get("dependencies", [])
    run += setup_argument(setup, "install_requires", folder)
    run += requirements_in(settings.get("options", "install_requires", fallback=""))
    if "dependencies" in project.get("project", {}).get("dynamic", []) and not run:
        run = requirements_in(read(folder / "requirements.txt"))
    if "torch.utils" in ast.unparse(setup):
        build.append("torch")
    json.dump({"build": build, "run": run}, sys.stdout)


if __name__ == "__main__":
    main()
