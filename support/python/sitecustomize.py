"""Under ENABLE_NUMA_BINDING=1, starts a rank's interpreter again through `primusbuild bind`."""

import importlib.machinery
import importlib.util
import os
import sys


def bind_rank() -> None:
    rank = os.environ.get("LOCAL_RANK") or os.environ.get("OMPI_COMM_WORLD_LOCAL_RANK", "")
    word = rank + "/" + os.environ.get("LOCAL_WORLD_SIZE", "")
    wrapper = os.environ.get("PRIMUSBUILD_BIND")
    if not wrapper or not rank.isdigit() or os.environ.get("PRIMUSBUILD_BOUND") == word:
        return
    import json

    os.environ["PRIMUSBUILD_BOUND"] = word
    with open("/proc/self/cmdline", "rb") as file:
        arguments = file.read().split(b"\0")[1:-1]
    command = [*json.loads(wrapper), sys.executable, *arguments]
    os.execv(command[0], command)


def load_shadowed_module() -> None:
    here = os.path.dirname(__file__)
    others = [folder for folder in sys.path if folder != here]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


bind_rank()
load_shadowed_module()
