"""Races the backend primus against Gloo on the CPU: in all_reduce, and in a step of DDP.

usage: torchrun --standalone --nproc-per-node=2 bench/backend.py
"""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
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


def ddp_step(group: Any) -> Callable[[], float]:
    """A model of 100 MB, whose four buckets travel while the backward pass goes on."""
    layers = (torch.nn.Linear(1024, 1024) for _ in range(24))
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(*layers), process_group=group
    )
    optimizer, inputs = torch.optim.SGD(model.parameters(), lr=0.01), torch.randn(64, 1024)

    def seconds() -> float:
        dist.barrier(group)
        began = time.perf_counter()
        for _ in range(3):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
        return (time.perf_counter() - began) / 3

    return seconds


def race(name: object, entrants: Sequence[Callable[[], float]]) -> str:
    rounds = [[entrant() for entrant in entrants] for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    return f"{name:>10} {ours * 1e6:12.1f} {theirs * 1e6:12.1f} {theirs / ours:6.1f}"


def main() -> None:
    dist.init_process_group("primus")
    groups = [None, dist.new_group(backend="gloo")]
    lines = [f"{'bytes':>10} {'primus, us':>12} {'Gloo, us':>12} {'ratio':>6}"]
    for size in SIZES:
        tensor = torch.zeros(size // 4)
        lines.append(race(size, [partial(seconds_for_one, tensor, group) for group in groups]))
    lines.append(race("DDP step", list(map(ddp_step, groups))))
    if dist.get_rank() == 0:
        print("\n".join(lines))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
