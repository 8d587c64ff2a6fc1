"""The half of Buffer that sends one copy to each expert."""

from collections.abc import Callable
from typing import Any

import torch
from primus_comm import Group
from primus_comm.experts import Route, cast_fp8, lay_out
from torch import Tensor

from .utils import EventHandle, EventOverlap

Hook = Callable[[], None] | None


class Handle(tuple[Any, ...]):
    """(source tokens, first row << 32 | rows for each expert and rank, cap, hidden, experts)"""

    route: Route


def pack_scales(scales: Tensor, use_ue8m0: bool) -> Tensor:
    """Column-major in the last two dimensions. UE8M0 is four exponent bytes to an int32."""
    if use_ue8m0:
        exponents = (scales.view(torch.int32) >> 23).to(torch.uint8)
        scales = torch.nn.functional.pad(exponents, (0, -scales.shape[-1] % 4)).view(torch.int32)
    return scales.mT.contiguous().mT


def refuse_wait_statistics(statistics: Tensor | None) -> None:
    if statistics is not None:
        raise NotImplementedError(
            "waits are not counted; `primusbuild comm check` finds slow ranks"
        )


def ending(return_recv_hook: bool) -> tuple[EventOverlap, Hook]:
    """The rows have arrived already, so the hook has nothing left to do."""
    return EventOverlap(EventHandle()), (lambda: None) if return_recv_hook else None


class LowLatency:
    comm: Group
    fp8_dtype: torch.dtype
    _next_combine: Tensor | None = None

    @staticmethod
    def get_low_latency_rdma_size_hint(
        num_max_dispatch_tokens_per_rank: int, hidden: int, num_ranks: int, num_experts: int
    ) -> int:
        return 0

    def clean_low_latency_buffer(
        self, num_max_dispatch_tokens_per_rank: int, hidden: int, num_experts: int
    ) -> None:
        """No call leaves anything behind."""

    def low_latency_dispatch(
        self,
        x: Tensor,
        topk_idx: Tensor,
        num_max_dispatch_tokens_per_rank: int,
        num_experts: int,
        cumulative_local_expert_recv_stats: Tensor | None = None,
        dispatch_wait_recv_cost_stats: Tensor | None = None,
        use_fp8: bool = True,
        round_scale: bool = False,
        use_ue8m0: bool = False,
        async_finish: bool = False,
        return_recv_hook: bool = False,
    ) -> tuple[Tensor | tuple[Tensor, Tensor], Tensor, Handle, EventOverlap, Hook]:
        refuse_wait_statistics(dispatch_wait_recv_cost_stats)
        cap = num_max_dispatch_tokens_per_rank
        if cap < 1 or (use_ue8m0 and not round_scale):
            raise ValueError("the cap on tokens must be above 0, and use_ue8m0 needs round_scale")
        route = Route(self.comm, lay_out(topk_idx, num_experts, self.comm.size), cap)
        received: Tensor | tuple[Tensor, Tensor]
        if use_fp8:
            values, scales = cast_fp8(x, self.fp8_dtype, round_scale)
            received = route.dispatch(values), pack_scales(route.dispatch(scales), use_ue8m0)
        else:
            received = route.dispatch(x)
        counts = route.expert_counts.to(x.device, torch.int64)
        sources = route.dispatch(torch.arange(len(x), dtype=torch.int32, device=x.device))
        handle = Handle(
            (sources, (counts.cumsum(1) - counts) << 32 | counts, cap, x.shape[1], num_experts)
        )
        handle.route = route
        totals = counts.sum(1, dtype=torch.int32)
        if cumulative_local_expert_recv_stats is not None:
            cumulative_local_expert_recv_stats += totals
        return received, totals, handle, *ending(return_recv_hook)

    def get_next_low_latency_combine_buffer(self, handle: Handle) -> Tensor:
        self._next_combine = torch.empty(
            (*handle.route.shape, handle[3]), dtype=torch.bfloat16, device=handle.route.device
        )
        return self._next_combine

    def low_latency_combine(
        self,
        x: Tensor,
        topk_idx: Tensor,
        topk_weights: Tensor,
        handle: Handle,
        use_logfmt: bool = False,
        zero_copy: bool = False,
        async_finish: bool = False,
        return_recv_hook: bool = False,
        out: Tensor | None = None,
        combine_wait_recv_cost_stats: Tensor | None = None,
    ) -> tuple[Tensor, EventOverlap, Hook]:
        """Rows travel as they are, so `use_logfmt` loses nothing, and saves nothing."""
        refuse_wait_statistics(combine_wait_recv_cost_stats)
        rows = self._next_combine if zero_copy else x
        if rows is None:
            raise ValueError("zero_copy needs the rows in get_next_low_latency_combine_buffer()")
        # A choice that has become -1 since the dispatch is skipped, whatever its row holds.
        slots = handle.route.layout.expert_slots
        dispatched = slots.clone()
        slots.masked_fill_(topk_idx < 0, -1)
        try:
            return handle.route.combine(rows, topk_weights.contiguous(), out=out), *ending(
                return_recv_hook
            )
        finally:
            slots.copy_(dispatched)
