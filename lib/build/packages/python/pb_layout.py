"""Asks the image's pip where and how it would install a wheel.

The answer has the `layout`, which is all that pb_lay_out.py needs to know of the image, and the
distributions that pip would `uninstall` first. Or it says why the work is left to pip: `unfit`.
"""

from __future__ import annotations

import importlib.util
import os
import stat
import sys
import tempfile
from pathlib import Path

from pb_common import Json, answer
from pb_image import installed


def script_template() -> str:
    installer = importlib.import_module("pip._internal.operations.install.wheel")
    with tempfile.TemporaryDirectory() as folder:
        maker = installer.PipScriptMaker(None, folder)
        maker.variants = {""}
        (path,) = maker.make("tool = PB_MODULE:PB_NAME.PB_REST")
        return Path(path).read_text("utf-8")


def hands_down_its_group(folder: str) -> bool:
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return bool(os.stat(folder).st_mode & stat.S_ISGID)


def describe() -> Json:
    commands = importlib.import_module("pip._internal.commands")
    options, _ = commands.create_command("install").parse_args([])
    if options.target_dir or options.prefix_path or options.root_path or options.use_user_site:
        return {"unfit": "pip is set to install into another place"}
    if sys.flags.optimize or sys.pycache_prefix:
        return {"unfit": "Python is set to write other bytecode"}
    scheme = importlib.import_module("pip._internal.locations").get_scheme("PB_NAME")
    folders = {
        key: getattr(scheme, key) for key in ["purelib", "platlib", "headers", "scripts", "data"]
    }
    for folder in filter(hands_down_its_group, folders.values()):
        return {"unfit": f"{folder} hands its group down to new files"}
    layout = {
        "python": [sys.version, importlib.util.MAGIC_NUMBER.hex()],
        "executable": sys.executable,
        "folders": folders,
        "real_folders": {key: os.path.realpath(folders[key]) for key in folders},
        "script": script_template(),
        "compiles": bool(options.compile),
    }
    own = [name for name, one in installed().items() if not one["system"]]
    return {"layout": layout, "uninstall": own}


def main() -> Json:
    try:
        return describe()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        return {"unfit": f"the image's pip does not tell how it installs ({error})"}


if __name__ == "__main__":
    answer(main)
