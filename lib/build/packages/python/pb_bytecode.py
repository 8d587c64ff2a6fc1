"""Compiles sources on all cores, into the same bytes on any number of them."""

from __future__ import annotations

import contextlib
import gc
import os
import py_compile
import sys
import warnings
from typing import Callable, Tuple

# Where the source lies now, and the path by which the image will know it.
Source = Tuple[str, str]
# Bytecode records which strings the process has shared, so each batch gets a fresh process.
BATCH = 100


def start(work: Callable[[], None]) -> int:
    child = os.fork()
    if child:
        return child
    try:
        work()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)


def wait(child: int = -1) -> None:
    if os.waitpid(child, 0)[1]:
        sys.exit("compiling bytecode has failed")


def compile_batch(sources: list[Source]) -> None:
    mode = py_compile.PycInvalidationMode.CHECKED_HASH
    for path, known_as in sources:
        # Wheels hold templates and Python 2 code, which pip passes over too.
        with contextlib.suppress(py_compile.PyCompileError):
            py_compile.compile(path, dfile=known_as, doraise=True, invalidation_mode=mode)


def compile_all(sources: list[Source]) -> None:
    gc.disable()
    warnings.simplefilter("ignore")
    cores, running = len(os.sched_getaffinity(0)), 0
    for first in range(0, len(sources), BATCH):
        if running == cores:
            wait()
            running -= 1
        start(lambda: compile_batch(sources[first : first + BATCH]))  # noqa: B023
        running += 1
    for _ in range(running):
        wait()
