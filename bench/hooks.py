#!/usr/bin/python3 -B
"""How long the shipped hooks hold up a job, on model nodes with eight GPUs."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

MODEL = (
    "import sys, pathlib, support.health_nodes as nodes; "
    "getattr(nodes, sys.argv[1])(pathlib.Path(sys.argv[2]))"
)
CLUSTER = {"PATH": "/usr/bin:/bin", "SLURM_NODEID": "1", "SLURM_NODELIST": "10.1.0.[1-64]"}


def launch(command: list[str]) -> float:
    """In milliseconds, from the spawn to the end of the job."""
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, CLUSTER), 0)
    if status:
        raise SystemExit(f"{' '.join(command)} has failed")
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default="build/primusbuild-node")
    parser.add_argument("--runs", type=int, default=300)
    options = parser.parse_args()
    tests = Path(__file__).parent / "../tests/blackbox"
    for model in ("hgx", "mi300x"):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
            subprocess.run(["python3", "-B", "-c", MODEL, model, root], cwd=tests, check=True)
            call = [str(options.tool), "hook", "run", "--sysfs-only", "--sysroot", root]
            commands = [[*call, *flags, "--", "true"] for flags in ([], ["--skip", "health"])]
            times = [[launch(one) for one in commands] for _ in range(options.runs)]
            whole, without = (statistics.median(column) for column in zip(*times, strict=True))
            print(f"{model}: {whole:.1f} ms, and {without:.1f} ms without the health hook")


if __name__ == "__main__":
    main()
