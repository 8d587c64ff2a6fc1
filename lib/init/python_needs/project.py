"""A Python project's files, and what has been found out about it so far."""

import ast
import configparser
import re
import tomllib
import warnings
from dataclasses import dataclass, field
from email.parser import HeaderParser
from pathlib import Path
from typing import Any


class UnreadableError(Exception):
    """One of the project's files is damaged."""


@dataclass
class Needs:
    """What a project needs, printed as JSON. Paths are relative to the top of the source."""

    name: str = ""
    is_application: bool = False  # it has nothing to install, and runs from its tree
    compiles: bool = False
    uses_torch: bool = False  # to compile an extension
    uses_network: bool = False
    uses_git: bool = False
    build: list[str] = field(default_factory=list)
    run: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)  # Debian's packages
    libraries: list[str] = field(default_factory=list)  # by the names that linkers know
    env: dict[str, str] = field(default_factory=dict)
    gpu_env: dict[str, str] = field(default_factory=dict)
    gpu_notes: list[str] = field(default_factory=list)
    asks_for_gpu: bool = False  # setup.py leaves out the kernels where no GPU is present
    lock: str = ""
    pins: list[str] = field(default_factory=list)  # of the lock, as requirements
    files: list[str] = field(default_factory=list)  # for pip_requirements
    companions: list[str] = field(default_factory=list)  # that those files need beside them
    listed: list[str] = field(default_factory=list)  # the requirements in those files
    suites: list[str] = field(default_factory=list)  # whose Python suits it, the best first
    cuda: str = ""  # the series that its PyTorch is built for, if it asks for an old or a fixed one
    notes: list[str] = field(default_factory=list)


def name_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def read(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read(path))
    except tomllib.TOMLDecodeError as error:
        raise UnreadableError(f"{path.name}: {error}") from error


class Project:
    def __init__(self, top: Path, folder: Path, is_git_source: bool) -> None:
        self.top, self.folder, self.is_git_source = top, folder, is_git_source
        self.pyproject = read_toml(folder / "pyproject.toml")
        self.metadata = HeaderParser().parsestr(read(folder / "PKG-INFO"))
        self.setup_text = read(folder / "setup.py")
        self.settings = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            self.settings.read_string(read(folder / "setup.cfg"), "setup.cfg")
        except configparser.Error as error:
            raise UnreadableError(str(error)) from error
        self.setup, self.setup_fault = ast.parse(""), ""
        try:
            with warnings.catch_warnings(action="ignore"):
                self.setup = ast.parse(self.setup_text)
        except SyntaxError as error:  # the image's Python may be newer than ours
            self.setup_fault = f"line {error.lineno}: {error.msg}"

    def table(self, path: str) -> Any:
        """What pyproject.toml has at a dotted path, or None."""
        found: Any = self.pyproject
        for key in path.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.top) and path.resolve().is_relative_to(self.top)

    def relative(self, path: Path) -> str:
        return str(path.relative_to(self.top))
