"""Times the builders' commands, and watches their memory."""

import contextlib
import os
import re
import statistics
import subprocess
import threading
import time
from collections import defaultdict
from pathlib import Path


def peak_bytes(pid: int, program: str) -> int:
    """Of the process or of a child, whichever is the program."""
    with contextlib.suppress(OSError, TypeError):
        status = Path(f"/proc/{pid}/status").read_text()
        if re.match(f"Name:\t({program})\n", status):
            return int(re.findall(r"VmHWM:\s*(\d+)|$", status)[0] or 0) * 1024
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return max((peak_bytes(int(child), program) for child in children), default=0)
    return 0


class Stopwatch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.memory: dict[str, int] = defaultdict(int)

    def measure(self, case: str, name: str, command: list[str], daemons: tuple[int, ...]) -> None:
        os.sync()
        ended = threading.Event()

        def watch_memory(pid: int) -> None:
            while not ended.wait(0.1):
                peaks = (peak_bytes(one, "primusbuild|buildah|dockerd") for one in (pid, *daemons))
                self.memory[name] = max(self.memory[name], *peaks)

        began = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        threading.Thread(target=watch_memory, args=(process.pid,)).start()
        output = process.communicate()[0].decode()
        seconds = time.perf_counter() - began
        ended.set()
        if process.returncode:
            raise SystemExit(f"{name} failed in the case '{case}':\n{output[-3000:]}")
        self.seconds[case, name].append(seconds)
        print(f"  {case:<22}{name:<20}{seconds:8.3f} s", flush=True)

    def print_table(self, cases: tuple[str, ...], ours: list[str], peers: list[str]) -> None:
        names = ours + peers
        median = {key: statistics.median(times) for key, times in self.seconds.items()}
        print(f"\n{'Medians, s':<20}", *(f"{name:>16}" for name in names), " best peer over ours")
        for case in cases:
            best = [min(median[case, name] for name in peers)] if peers else []
            ratios = [f"{theirs / median[case, name]:8.1f}x" for name in ours for theirs in best]
            print(f"{case:<20}", *(f"{median[case, name]:16.3f}" for name in names), *ratios)
        print(f"{'Peak memory, MB':<20}", *(f"{self.memory[name] / 1e6:16.0f}" for name in names))
