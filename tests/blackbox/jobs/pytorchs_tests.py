"""usage: pytorchs_tests.py BACKEND [TEST]...

Runs the distributed tests that ship in PyTorch's wheel on three ranks, and prints their results as
JSON. They are chosen as for Gloo, and then run on BACKEND. Ranks are forked, which spares each the
import of PyTorch.
"""

import contextlib
import json
import multiprocessing
import os
import sys
import tempfile
import time
import unittest

os.environ |= {"BACKEND": "gloo", "WORLD_SIZE": "3", "GLOO_SOCKET_IFNAME": "lo"}
os.environ |= {"MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}

import primus_comm  # noqa: E402, F401
from torch.testing._internal import common_distributed  # noqa: E402
from torch.testing._internal.distributed import distributed_test  # noqa: E402

SKIPS = {skip.exit_code for skip in common_distributed.TEST_SKIPS.values()}


class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
    pass


class LikeGloo(str):
    """Some tests choose their code for the CPU by comparing the backend's name with Gloo's."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return other in ("gloo", str(self))

    def __ne__(self, other):
        return not self == other


def run(name):
    test = getattr(Suite, name)
    if getattr(test, "__unittest_skip__", False) or getattr(test, "_skipped_reason", None):
        return "skipped"
    distributed_test.initialize_temp_directories()
    distributed_test.Barrier.init()
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        pipes = [fork.Pipe() for _ in range(3)]
        ranks = [
            fork.Process(target=Suite._run, args=(rank, name, f"{folder}/store", pipe[1]))
            for rank, pipe in enumerate(pipes)
        ]
        for rank in ranks:
            rank.start()
        deadline = time.monotonic() + 120
        while any(rank.exitcode is None for rank in ranks) and time.monotonic() < deadline:
            deadline = (
                min(deadline, time.monotonic() + 2)
                if any(rank.exitcode for rank in ranks)
                else deadline
            )
            time.sleep(0.02)
        codes = {rank.exitcode for rank in ranks}
        for rank in ranks:
            rank.kill()
    distributed_test.cleanup_temp_dir()
    return "passed" if codes == {0} else "skipped" if codes & SKIPS else "failed"


distributed_test.BACKEND = LikeGloo(sys.argv[1])
os.environ["BACKEND"] = sys.argv[1]
with contextlib.redirect_stdout(sys.stderr):
    results = {
        name: run(name) for name in sys.argv[2:] or unittest.TestLoader().getTestCaseNames(Suite)
    }
print(json.dumps(results))
