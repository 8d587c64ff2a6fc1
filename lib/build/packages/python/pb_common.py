"""What the programs of this folder share. It runs on the host and in images, from Python 3.8 on."""

from __future__ import annotations

import importlib
import importlib.util
import json
import re
import sys
from pathlib import Path
from typing import Any, Callable, Dict
from urllib.parse import unquote, urlsplit

Json = Dict[str, Any]
# Where a step sees the files that the host has put there, and the host's own wheels among them.
INPUTS = Path("/primusbuild/inputs")
LOCAL = INPUTS / "local"


class Refusal(Exception):
    """A message for the user: the cause, and on further lines the fix."""

    def __init__(self, message: str, at: list[Any] | None = None, show_log: bool = False) -> None:
        super().__init__(message)
        self.at, self.show_log = at, show_log


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def without_logins(text: str) -> str:
    return re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", text)


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def parse_toml(text: str) -> Json:
    module = "tomllib" if importlib.util.find_spec("tomllib") else "pip._vendor.tomli"
    table: Json = importlib.import_module(module).loads(text)
    return table


def answer(work: Callable[[], Json]) -> None:
    """primusbuild reads the last line that starts with "! "."""
    try:
        result = work()
    except Refusal as refusal:
        result = {"error": str(refusal), "at": refusal.at, "show_log": refusal.show_log}
    sys.stderr.flush()
    print("\n!", json.dumps(result))
