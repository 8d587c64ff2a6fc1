"""usage: pb_backend.py requires|metadata|wheel FOLDER

Calls the build backend of the project in the current folder (PEP 517), and leaves its answer in
FOLDER/answer.json. It runs apart from the other programs, since it imports the project's code.
"""

from __future__ import annotations

import functools
import importlib
import json
import os
import sys
import zipfile
from pathlib import Path
from typing import Any


def metadata(backend: Any, folder: Path) -> str:
    if hasattr(backend, "prepare_metadata_for_build_wheel"):
        info: str = backend.prepare_metadata_for_build_wheel(str(folder))
        return (folder / info / "METADATA").read_text(errors="replace")
    with zipfile.ZipFile(folder / backend.build_wheel(str(folder))) as wheel:
        names = [one for one in wheel.namelist() if one.endswith(".dist-info/METADATA")]
        return wheel.read(min(names, key=len)).decode(errors="replace")


def main() -> None:
    hook, folder = sys.argv[1], Path(sys.argv[2])
    system = json.loads((folder / "system.json").read_text())
    sys.path[:1] = map(os.path.abspath, system.get("backend-path", []))
    name = system.get("build-backend", "setuptools.build_meta:__legacy__")
    module, _, inner = name.partition(":")
    backend: Any = functools.reduce(
        getattr, filter(None, inner.split(".")), importlib.import_module(module)
    )
    if hook == "requires":
        answer: Any = getattr(backend, "get_requires_for_build_wheel", list)()
    else:
        answer = (
            metadata(backend, folder) if hook == "metadata" else backend.build_wheel(str(folder))
        )
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
