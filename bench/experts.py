"""Dispatch, combine and the FP8 cast over virtual ranks on one GPU, beside a copy and PyTorch."""

import argparse
import ctypes
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from primus_comm._arrays import device, stream, view
from primus_comm._library import RowSum, RowTable, library
from primus_comm.experts import cast_fp8, lay_out
from torch import Tensor


def seconds(work: Callable[[], Any], repeats: int) -> float:
    times = []
    for _ in range(4):
        began = time.perf_counter()
        for _ in range(repeats):
            work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append((time.perf_counter() - began) / repeats)
    return statistics.median(times[1:])


class Ranks:
    """All ranks' tokens lie in one array, and so do the rows that they receive."""

    def __init__(self, ranks: int, tokens: int, hidden: int, topk: int, experts: int) -> None:
        self.x = torch.randn(ranks, tokens, hidden, dtype=torch.bfloat16)
        chosen = torch.rand(ranks, tokens, experts).topk(topk).indices
        self.slots = torch.stack([lay_out(one, experts, ranks).rank_slots for one in chosen])
        counts = (self.slots >= 0).sum(1).T.flatten()
        first = (counts.cumsum(0) - counts).view(ranks, ranks).T.contiguous()
        self.rows = torch.where(self.slots >= 0, self.slots + first[:, None], -1).flatten(0, 1)
        self.sources = (self.rows.T >= 0).nonzero()[:, 1]
        self.received = self.x.new_zeros(len(self.sources), hidden)
        self.combined = torch.zeros_like(self.x)
        self.addresses = self.received.data_ptr() + first * hidden * 2
        self.gpu = view(self.x).gpu
        self.tables = [
            ctypes.byref(
                RowTable(slots.data_ptr(), None, row.data_ptr(), tokens, ranks, hidden % 8 == 0)
            )
            for slots, row in zip(self.slots, self.addresses, strict=True)
        ]

    def dispatch(self) -> Tensor:
        for table, x in zip(self.tables, self.x, strict=True):
            library.primuscomm_ep_scatter(
                device(self.gpu), table, x.data_ptr(), x.shape[1] * 2, stream(self.gpu)
            )
        return self.received

    def combine(self) -> Tensor:
        total = ctypes.byref(RowSum(view(self.x).type, self.x.shape[2]))
        for table, out in zip(self.tables, self.combined, strict=True):
            library.primuscomm_ep_gather(
                device(self.gpu), table, total, out.data_ptr(), stream(self.gpu)
            )
        return self.combined.flatten(0, 1)


def torch_dispatch(x: Tensor, sources: Tensor) -> Tensor:
    return x.index_select(0, sources)


def torch_combine(received: Tensor, rows: Tensor) -> Tensor:
    total = received.new_zeros((), dtype=torch.float32)
    for row in rows.T:
        total = total + torch.where(row[:, None] >= 0, received[row], 0).float()
    return total.bfloat16()


def torch_cast(x: Tensor) -> Tensor:
    groups = x.float().view(len(x), -1, 128)
    amax = groups.abs().amax(2, keepdim=True).clamp(min=1e-4)
    return (groups * (torch.full_like(amax, 448) / amax)).to(torch.float8_e4m3fn).view(x.shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    sizes = {"ranks": 8, "tokens": 4096, "hidden": 7168, "topk": 8, "experts": 256}
    for name, default in {**sizes, "repeats": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    torch.set_default_device(options.device)
    ranks = Ranks(*(getattr(options, name) for name in sizes))
    x, received = ranks.x.flatten(0, 1), ranks.received
    spare = torch.empty_like(received)
    copy_rate = 2 * spare.nbytes / seconds(lambda: spare.copy_(received), options.repeats)
    print(f"A copy reads and writes {copy_rate / 1e9:.0f} GB/s. PyTorch's times are over ours.")
    print(f"{'':10}{'us':>10}{'GB/s':>8}{'of copy':>9}{'eager':>8}{'compiled':>10}")
    cases: list[tuple[str, Callable[[], Tensor], Any, tuple[Tensor, ...], float]] = [
        (
            "dispatch",
            ranks.dispatch,
            torch_dispatch,
            (x, ranks.sources),
            x.nbytes + received.nbytes,
        ),
        (
            "combine",
            ranks.combine,
            torch_combine,
            (received, ranks.rows),
            x.nbytes + received.nbytes,
        ),
        ("FP8 cast", lambda: cast_fp8(x)[0], torch_cast, (x,), 1.5 * x.nbytes),
    ]
    for name, ours, theirs, inputs, moved in cases:
        if not torch.equal(ours().view(torch.uint8), theirs(*inputs).view(torch.uint8)):
            raise SystemExit(f"{name} differs from PyTorch's")
        own = seconds(ours, options.repeats)
        eager, compiled = (
            seconds(functools.partial(one, *inputs), options.repeats) / own
            for one in (theirs, torch.compile(theirs))
        )
        print(
            f"{name:10}{own * 1e6:10.0f}{moved / own / 1e9:8.0f}"
            f"{moved / own / copy_rate:9.0%}{eager:7.2f}x{compiled:9.2f}x"
        )


if __name__ == "__main__":
    main()
