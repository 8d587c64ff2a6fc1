"""V2's expanded layout: a row for each local expert of each received token, expert after expert.

All shapes are known beforehand, so nothing here waits for a GPU.
"""

from typing import TypeVar

import torch
from torch import Tensor

Count = TypeVar("Count", int, Tensor)


def aligned(count: Count, alignment: int) -> Count:
    return (count + alignment - 1) // alignment * alignment


def rows_at(rows: Tensor, places: Tensor) -> Tensor:
    """A negative place gives zeros."""
    if not len(rows):
        return rows.new_zeros((len(places), *rows.shape[1:]))
    # FP8 has few operators of its own.
    plain = rows.view(torch.uint8) if rows.itemsize == 1 else rows
    is_empty = (places < 0).view(-1, *[1] * (rows.dim() - 1))
    return plain.index_select(0, places.clamp(min=0)).masked_fill_(is_empty, 0).view(rows.dtype)


class Expansion:
    def __init__(self, chosen: Tensor, counts: Tensor, alignment: int, size: int | None) -> None:
        """`chosen` has each received token's local experts or -1, and `counts` their sums."""
        (tokens, self.topk), experts, choices = chosen.shape, len(counts), chosen.flatten()
        most = aligned(tokens * min(self.topk, experts) + experts * (alignment - 1), alignment)
        self.size = most if size is None else size
        order = choices.masked_fill(choices < 0, experts).argsort(stable=True)
        gaps = (aligned(counts, alignment) - counts).long()
        shifts = (gaps.cumsum(0) - gaps)[choices.clamp(min=0)]
        numbers = torch.arange(len(choices), device=choices.device)
        # The row of each choice, and the choice of each row. Both are -1 where there is none.
        rows = (torch.empty_like(order).scatter_(0, order, numbers) + shifts).masked_fill(
            choices < 0, -1
        )
        self.layout = rows.view(tokens, self.topk)
        spare = rows.new_full((self.size + 1,), -1)
        self._choices = spare.scatter_(0, rows.masked_fill(rows < 0, self.size), numbers)[:-1]

    def spread(self, rows: Tensor) -> Tensor:
        return rows_at(rows, self._choices // self.topk)

    def spread_choices(self, values: Tensor) -> Tensor:
        return rows_at(values.flatten(), self._choices)

    def collect(self, rows: Tensor) -> Tensor:
        total = rows.new_zeros((len(self.layout), rows.shape[1]), dtype=torch.float32)
        for places in self.layout.unbind(1):
            total += rows_at(rows, places)
        return total.to(rows.dtype)

    def collect_choices(self, values: Tensor) -> Tensor:
        return rows_at(values.flatten(), self.layout.flatten()).view(self.layout.shape)
