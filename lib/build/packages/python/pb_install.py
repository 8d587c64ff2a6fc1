"""usage: pb_install.py LIST.json

Installs pinned packages with the image's pip, and builds those that have no wheel. Each entry of
the list, and of its `build`, has the `path` of its file or checkout.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any, Callable

from pb_common import Json, Refusal, answer, parse_toml
from pb_image import WORK, installed, run

PIP = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-cache-dir"]


class BuildFailure(Refusal):
    def __init__(self, entry: Json, output: str) -> None:
        title = f"{entry['name']} {entry.get('version', '')}" if "name" in entry else entry["url"]
        missing = re.findall(r"No module named '?([\w.]+)", output)
        cure = "list the tools that it needs under apt, or make it a component"
        if missing:
            cure = f"it imports {missing[-1]} without asking for it, so list that package too"
        super().__init__(
            f"{title.strip()} has no wheel, and building it has failed\n{cure}", show_log=True
        )
        self.may_lack_a_package = bool(re.search("ImportError|NotFoundError", output))


def is_wheel(entry: Json) -> bool:
    return bool(entry["url"].partition("?")[0].endswith(".whl"))


def pip_install(entries: list[Json], *options: str) -> tuple[bool, str]:
    """Packages are asked for by name, or pip would record our folder as their origin."""
    WORK.mkdir(parents=True, exist_ok=True)
    links, wanted = Path(tempfile.mkdtemp(dir=WORK)), []
    for entry in entries:
        path, version = Path(entry["path"]), entry["version"]
        name = path.name
        if name.endswith(".whl"):
            # Release pages add a local version to the file's name alone, and pip compares the two.
            with zipfile.ZipFile(path) as wheel:
                infos = [one for one in wheel.namelist() if one.endswith(".dist-info/METADATA")]
                metadata = wheel.read(min(infos, key=len)).decode(errors="replace")
            version = re.findall(r"(?m)^Version: *(\S+)", metadata)[0]
            project, _, rest = name.split("-", 2)
            name = f"{project}-{version.replace('-', '_')}-{rest}"
        (links / name).symlink_to(path)
        wanted.append(f"{entry['name']}=={version}")
    return run(*PIP, "--no-build-isolation", "--find-links", links, *options, *wanted)


def install_files(entries: list[Json]) -> None:
    """pip may not remove a package of the system's, so the new one shadows it."""
    of_system = {name for name, one in installed().items() if one["system"]}
    for shadows in False, True:
        group = [entry for entry in entries if (entry["name"] in of_system) == shadows]
        if group:
            passed, output = pip_install(
                group, "--ignore-installed" if shadows else "--force-reinstall"
            )
            if not passed and not is_wheel(group[0]):
                raise BuildFailure(group[0], output)
            if not passed:
                raise Refusal("pip has failed", show_log=True)


class Project:
    """A source distribution or a checkout, unpacked at a fixed path so that builds repeat."""

    def __init__(self, entry: Json) -> None:
        self.entry, self.top = entry, WORK / "project"
        shutil.rmtree(self.top, ignore_errors=True)
        source, tree = Path(entry["path"]), self.top / "source"
        if source.is_dir():
            shutil.copytree(source, tree, symlinks=True)
        else:
            shutil.unpack_archive(source, tree)
            children = list(tree.iterdir())
            tree = children[0] if len(children) == 1 and children[0].is_dir() else tree
        self.tree = tree / entry.get("subdirectory", "")
        settings = self.tree / "pyproject.toml"
        if not settings.exists() and not (self.tree / "setup.py").exists():
            raise Refusal(f"{entry['url']} has neither pyproject.toml nor setup.py")
        table = parse_toml(settings.read_text("utf-8-sig")) if settings.exists() else {}
        self.system = {"requires": ["setuptools>=40.8"], **table.get("build-system", {})}
        self.env = dict(os.environ)

    def add_tools(self, tools: list[Json]) -> None:
        """Build tools come before the image's packages on the search path, and do not ship."""
        folder = self.top / "tools"
        shutil.rmtree(folder, ignore_errors=True)
        if tools and not pip_install(tools, "--target", str(folder), "--no-compile")[0]:
            raise Refusal(f"pip cannot install the tools for {self.entry['url']}", show_log=True)
        for name, first in ("PYTHONPATH", folder), ("PATH", folder / "bin"):
            self.env[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))

    def call(self, hook: str) -> Any:
        folder = self.top / hook
        folder.mkdir(exist_ok=True)
        (folder / "system.json").write_text(json.dumps(self.system))
        program = Path(__file__).with_name("pb_backend.py")
        passed, output = run(sys.executable, program, hook, folder, cwd=self.tree, env=self.env)
        if not passed:
            raise BuildFailure(self.entry, output)
        return json.loads((folder / "answer.json").read_text())


def install_source(entry: Json) -> None:
    # Earlier releases pinned no build tools, and left the build to pip.
    if "build" not in entry:
        return install_files([entry])
    project = Project(entry)
    project.add_tools(entry["build"])
    wheel = project.top / "wheel" / project.call("wheel")
    install_files([{**entry, "path": str(wheel), "url": wheel.name}])


def in_any_order(
    entries: list[Json], work: Callable[[Json], None], make_room: Callable[[], bool] = bool
) -> None:
    """No metadata says what a setup.py imports, so a failed import is retried after the rest."""
    while entries:
        failures = []
        for entry in entries:
            try:
                work(entry)
            except BuildFailure as failure:
                if not failure.may_lack_a_package:
                    raise
                failures.append((entry, failure))
        if len(failures) == len(entries) and not make_room():
            raise failures[-1][1]
        entries = [entry for entry, _ in failures]


def install(entries: list[Json]) -> Json:
    install_files(list(filter(is_wheel, entries)))
    in_any_order([entry for entry in entries if not is_wheel(entry)], install_source)
    return {}


if __name__ == "__main__":
    answer(lambda: install(json.loads(Path(sys.argv[1]).read_text())))
