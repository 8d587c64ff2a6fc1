"""`import deep_ep` gives a real DeepEP wherever one is installed, and else primus_comm.deep_ep.

This is one file and DeepEP is a package, so they never share a path, and within one folder Python
takes the package. It is left to look in the folders and finders that come after this one.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from primus_comm.deep_ep import *  # noqa: F403


def _find_real() -> importlib.machinery.ModuleSpec | None:
    paths = importlib.machinery.PathFinder
    specs = [paths.find_spec(__name__, [folder]) for folder in sys.path]
    specs += [one.find_spec(__name__, None) for one in sys.meta_path if one is not paths]
    # A folder without code may be what an uninstall has left, and a lone file is this one.
    packages = (one for one in specs if one and one.origin and one.submodule_search_locations)
    return next((one for one in packages if os.path.exists(one.origin or "")), None)


def _hand_over() -> None:
    spec = _find_real()
    if spec and spec.loader:
        sys.modules[__name__] = real = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(real)
    else:
        sys.modules[__name__] = importlib.import_module("primus_comm.deep_ep")
        sys.modules[f"{__name__}.utils"] = importlib.import_module("primus_comm.deep_ep.utils")


_hand_over()
