"""Dispatch and combine that only enqueue on a GPU, with all counts kept there."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._arrays import queue, view
from ._library import EpArray, EpHandle, EpPayload, Fp8Shape, Routing, RowSum, library
from .experts import FP8_GROUP, Layout, address, fp8_format
from .group import Group

Completion = Callable[[], None]


class Traffic:
    """What a dispatch and its combines share. Rows arrive as for a Route.

    Without `max_tokens`, there is room for `rows`. With it, `defer` lets a call only send; its
    results are there once the function that it returns has been called.
    """

    def __init__(
        self,
        group: Group,
        layout: Layout,
        rows: int = 0,
        max_tokens: int = 0,
        keeps_sources: bool = False,
    ) -> None:
        self.group, self.layout, self.max_tokens = group, layout, max_tokens
        self.device = layout.topk_idx.device
        bins = len(layout.tokens_per_expert) // group.size if max_tokens else 1
        self.shape = (bins, group.size * max_tokens) if max_tokens else (rows,)
        new = layout.tokens_per_rank.new_empty
        self.ranges, self.totals = new((bins, group.size), dtype=torch.int64), new(bins)
        keeps_sources = keeps_sources or max_tokens > 0 or self.device.type != "cpu"
        self.sources = new(self.shape) if keeps_sources else None
        self.most_tokens = layout.tokens_per_rank.new_zeros(1)

    def _handle(self, topk_idx: Tensor) -> Any:
        layout = self.layout
        choices = address(topk_idx, layout.topk_idx.shape, torch.int64, self.device)
        return ctypes.byref(
            EpHandle(
                Routing(choices, *topk_idx.shape, len(layout.tokens_per_expert), self.group.size),
                tuple(one.data_ptr() for one in layout[:7]),
                self.max_tokens,
                0 if self.max_tokens else self.shape[0],
                self.ranges.data_ptr(),
                None if self.sources is None else self.sources.data_ptr(),
                self.totals.data_ptr(),
                self.most_tokens.data_ptr(),
            )
        )

    def _call(self, function: Any, arguments: list[Any], used: Any, defer: bool) -> Completion:
        ticket, place = ctypes.c_uint64(), view(self.totals)
        function(
            self.group.handle, *arguments, queue(place), ctypes.byref(ticket) if defer else None
        )
        # The next call of this function may be the one that completes it, so its arrays must last.
        self.group.deferred[function.__name__] = (self, used) if ticket else None
        return lambda: library.primuscomm_ep_complete(self.group.handle, ticket, queue(place))

    def dispatch(
        self,
        arrays: Sequence[Tensor],
        fp8: torch.dtype | None = None,
        round_scale: bool = False,
        zeroed: bool = False,
        defer: bool = False,
    ) -> tuple[list[Tensor], Completion]:
        """Sends up to four [tokens, ...]. With `fp8` the first is cast, with its scales last."""
        tokens, payload, received = len(self.layout.topk_idx), EpPayload(), []
        new = self.totals.new_zeros if zeroed else self.totals.new_empty
        if fp8 and arrays[0].dtype == torch.float16:
            arrays = [arrays[0].bfloat16(), *arrays[1:]]
        for index, array in enumerate(arrays):
            row, casts = array.shape[1:], fp8 and not index
            received.append(new((*self.shape, *row), dtype=fp8 if casts else array.dtype))
            payload.arrays[index] = EpArray(
                address(
                    array, (tokens, *row), torch.bfloat16 if casts else array.dtype, self.device
                ),
                received[-1].data_ptr(),
                row.numel() * array.itemsize,
            )
        if fp8:
            _, hidden = arrays[0].shape
            received.append(new((*self.shape, math.ceil(hidden / FP8_GROUP)), dtype=torch.float32))
            payload.cast = ctypes.pointer(Fp8Shape(tokens, hidden, fp8_format(fp8), round_scale))
            payload.received_scales = received[-1].data_ptr()
        arguments = [self._handle(self.layout.topk_idx), ctypes.byref(payload)]
        return received, self._call(
            library.primuscomm_ep_enqueue_dispatch, arguments, (arrays, received), defer
        )

    def combine(
        self,
        rows: Tensor,
        weights: Tensor | None = None,
        biases: Sequence[Tensor | None] = (),
        out: Tensor | None = None,
        topk_idx: Tensor | None = None,
        defer: bool = False,
    ) -> tuple[Tensor, Completion]:
        """As Route.combine. A choice that is negative in `topk_idx` is left out."""
        if rows.dtype == torch.float16:
            return self._combine_halves(rows, weights, biases, out, topk_idx, defer)
        choices = self.layout.topk_idx
        choices = choices if topk_idx is None else choices.masked_fill(topk_idx < 0, -1)
        shape = (len(choices), rows.shape[-1])
        slots = self.layout.expert_slots if self.max_tokens else self.layout.rank_slots
        out = rows.new_empty(shape) if out is None else out
        total = RowSum(
            view(rows).type,
            shape[1],
            address(weights, slots.shape, torch.float32, self.device),
            tuple(address(bias, shape, rows.dtype, self.device) for bias in biases),
        )
        arguments = [
            self._handle(choices),
            address(rows, (*self.shape, shape[1]), rows.dtype, self.device),
            ctypes.byref(total),
            address(out, shape, rows.dtype, self.device),
        ]
        used = rows, choices, weights, biases, out
        return out, self._call(library.primuscomm_ep_enqueue_combine, arguments, used, defer)

    def _combine_halves(
        self,
        rows: Tensor,
        weights: Tensor | None,
        biases: Sequence[Tensor | None],
        out: Tensor | None,
        topk_idx: Tensor | None,
        defer: bool,
    ) -> tuple[Tensor, Completion]:
        """The kernels have no float16, so its rows travel as float32. The sum is rounded once."""
        wide = [None if bias is None else bias.float() for bias in biases]
        total, receive = self.combine(rows.float(), weights, wide, None, topk_idx, defer)
        result = torch.empty_like(total, dtype=rows.dtype) if out is None else out

        def complete() -> None:
            receive()
            result.copy_(total)

        if defer and rows.is_cuda:
            return result, complete
        result.copy_(total)
        return result, receive
