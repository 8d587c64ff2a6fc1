"""Expert parallelism on PyTorch tensors. Expert e lives on rank e // (experts // ranks)."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._arrays import device, queue, stream, view
from ._library import Fp8Shape, Routing, RowSum, library
from .group import Group

FP8_FORMATS = [torch.float8_e4m3fn, torch.float8_e4m3fnuz]
FP8_GROUP = 128


def address(
    tensor: Tensor | None, shape: Sequence[int], dtype: torch.dtype, place: torch.device
) -> Any:
    if tensor is None:
        return None
    if (tuple(tensor.shape), tensor.dtype, tensor.device) != (tuple(shape), dtype, place):
        raise ValueError(
            f"expected {list(shape)} of {dtype} on {place}, "
            f"and got {list(tensor.shape)} of {tensor.dtype} on {tensor.device}"
        )
    return view(tensor).address


class Layout(NamedTuple):
    """The arrays of a primuscomm_layout, and what they were made from."""

    tokens_per_rank: Tensor
    tokens_per_expert: Tensor
    is_token_in_rank: Tensor
    rank_slots: Tensor
    rank_rows: Tensor
    expert_slots: Tensor
    expert_rows: Tensor
    topk_idx: Tensor

    def structures(self) -> tuple[Any, Any]:
        shape = self.topk_idx.shape
        choices = address(self.topk_idx, shape, torch.int64, self.rank_slots.device)
        routing = Routing(choices, *shape, len(self.tokens_per_expert), len(self.tokens_per_rank))
        return ctypes.byref(routing), (ctypes.c_void_p * 7)(*(one.data_ptr() for one in self[:7]))


def lay_out(topk_idx: Tensor, experts: int, ranks: int) -> Layout:
    """`topk_idx` is [tokens, topk] of int64, and -1 selects nothing."""
    tokens, topk = topk_idx.shape

    def new(*shape: int, dtype: torch.dtype = torch.int32) -> Tensor:
        return topk_idx.new_empty(shape, dtype=dtype)

    layout = Layout(
        new(ranks),
        new(experts),
        new(tokens, ranks, dtype=torch.bool),
        new(tokens, ranks),
        new(tokens, ranks),
        new(tokens, topk),
        new(tokens, topk),
        topk_idx.clone(memory_format=torch.contiguous_format),
    )
    gpu = view(layout.topk_idx).gpu
    library.primuscomm_ep_layout(device(gpu), *layout.structures(), stream(gpu))
    return layout


def fp8_format(dtype: torch.dtype) -> int:
    if dtype not in FP8_FORMATS:
        raise ValueError(f"the FP8 formats are {FP8_FORMATS}, not {dtype}")
    return FP8_FORMATS.index(dtype)


def cast_fp8(
    x: Tensor, dtype: torch.dtype = torch.float8_e4m3fn, round_scale: bool = False
) -> tuple[Tensor, Tensor]:
    """Gives values like `x`, and a float32 scale for each 128 channels."""
    tokens, hidden = x.shape
    values = x.new_empty(x.shape, dtype=dtype)
    scales = x.new_empty((tokens, math.ceil(hidden / FP8_GROUP)), dtype=torch.float32)
    shape, gpu = Fp8Shape(tokens, hidden, fp8_format(dtype), round_scale), view(x).gpu
    library.primuscomm_ep_cast_fp8(
        device(gpu),
        ctypes.byref(shape),
        address(x, x.shape, torch.bfloat16, x.device),
        values.data_ptr(),
        scales.data_ptr(),
        stream(gpu),
    )
    return values, scales


class Route:
    """Which rows go where. All ranks make it together, and may use it any number of times.

    Without `max_tokens` a token goes once to each rank that has one of its experts, and rows arrive
    as [received, ...]. With it, a token goes once to each expert, and rows arrive as
    [local experts, ranks * max_tokens, ...]. They are ordered by source rank, then token.
    """

    def __init__(self, group: Group, layout: Layout, max_tokens: int = 0) -> None:
        self.group, self.layout = group, layout
        self.device = layout.topk_idx.device
        self._handle = ctypes.c_void_p()
        library.primuscomm_ep_route(
            group.handle,
            *layout.structures(),
            max_tokens,
            self._queue(),
            ctypes.byref(self._handle),
        )
        weakref.finalize(self, library.primuscomm_ep_route_free, self._handle)
        experts = len(layout.tokens_per_expert)
        counts = library.primuscomm_ep_expert_counts(self._handle)[:experts]
        # [local experts, source ranks], on the CPU
        self.expert_counts: Tensor = torch.tensor(counts, dtype=torch.int32, device="cpu").view(
            -1, group.size
        )
        self.received: int = library.primuscomm_ep_received(self._handle, -1)
        self.shape = (
            (experts // group.size, group.size * max_tokens) if max_tokens else (self.received,)
        )

    def _queue(self) -> Any:
        if not self.group.handle:
            raise ValueError("the group is closed")
        return queue(view(self.layout.topk_idx))

    def dispatch(self, rows: Tensor) -> Tensor:
        """Sends [tokens, ...] of any type."""
        row = rows.shape[1:]
        tokens = address(rows, (len(self.layout.topk_idx), *row), rows.dtype, self.device)
        received = rows.new_empty((*self.shape, *row))
        library.primuscomm_ep_dispatch(
            self._handle, tokens, row.numel() * rows.itemsize, received.data_ptr(), self._queue()
        )
        return received

    def dispatch_topk(self, weights: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """Each received row's experts by their local numbers, or -1 with the weight 0."""
        choices = self.layout.topk_idx
        experts = choices.new_empty((self.received, choices.shape[1]))
        received = None if weights is None else weights.new_empty(experts.shape)
        library.primuscomm_ep_dispatch_topk(
            self._handle,
            address(weights, choices.shape, torch.float32, self.device),
            experts.data_ptr(),
            None if received is None else received.data_ptr(),
            self._queue(),
        )
        return experts, received

    def combine(
        self,
        rows: Tensor,
        weights: Tensor | None = None,
        biases: Sequence[Tensor | None] = (),
        out: Tensor | None = None,
    ) -> Tensor:
        """Sums each token's rows of bfloat16 or float32. `weights` has one for each copy."""
        shape = (len(self.layout.topk_idx), rows.shape[-1])
        slots = self.layout.rank_slots if len(self.shape) == 1 else self.layout.expert_slots
        out = rows.new_empty(shape) if out is None else out
        addresses = tuple(address(bias, shape, rows.dtype, self.device) for bias in biases)
        total = RowSum(
            view(rows).type,
            shape[1],
            address(weights, slots.shape, torch.float32, self.device),
            addresses,
        )
        library.primuscomm_ep_combine(
            self._handle,
            address(rows, (*self.shape, shape[1]), rows.dtype, self.device),
            ctypes.byref(total),
            address(out, shape, rows.dtype, self.device),
            self._queue(),
        )
        return out
