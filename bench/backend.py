"""Races the backend primus against Gloo in torch.distributed.all_reduce, on the CPU.

usage: torchrun --standalone --nproc-per-node=2 bench/backend.py
"""

import statistics
import time
from typing import Any

import primus_comm  # noqa: F401
import torch
import torch.distributed as dist

ROUNDS = 7
SIZES = [8, 4 << 10, 64 << 10, 1 << 20, 4 << 20, 25 << 20, 128 << 20]


def seconds_for_one(tensor: torch.Tensor, group: Any) -> float:
    calls = min(200, max(2, (64 << 20) // tensor.nbytes))
    dist.barrier(group)
    began = time.perf_counter()
    for _ in range(calls):
        dist.all_reduce(tensor, group=group)
    return (time.perf_counter() - began) / calls


def main() -> None:
    dist.init_process_group("primus")
    groups = [None, dist.new_group(backend="gloo")]
    lines = [f"{'bytes':>10} {'primus, us':>12} {'Gloo, us':>12} {'ratio':>6}"]
    for size in SIZES:
        tensor = torch.zeros(size // 4)
        rounds = [[seconds_for_one(tensor, group) for group in groups] for _ in range(ROUNDS)]
        ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
        lines.append(f"{size:10} {ours * 1e6:12.1f} {theirs * 1e6:12.1f} {theirs / ours:6.1f}")
    if dist.get_rank() == 0:
        print("\n".join(lines))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
