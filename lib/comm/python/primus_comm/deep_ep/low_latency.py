"""The half of Buffer that sends one copy to each expert."""

from collections.abc import Callable
from typing import Any

import torch
from primus_comm import Group
from primus_comm.experts import lay_out
from primus_comm.traffic import Traffic
from torch import Tensor

from .streams import Streams
from .utils import EventOverlap

Hook = Callable[[], None] | None


class Handle(tuple[Any, ...]):
    """(source tokens, first row << 32 | rows for each expert and rank, cap, hidden, experts)"""

    traffic: Traffic
    dtype: torch.dtype


def room_for_scales(scales: Tensor, use_ue8m0: bool) -> Tensor:
    """Column-major in the last two dimensions. UE8M0 is four exponent bytes to an int32."""
    experts, rows, groups = scales.shape
    columns, dtype = (-(-groups // 4), torch.int32) if use_ue8m0 else (groups, scales.dtype)
    return scales.new_empty((experts, columns, rows), dtype=dtype).mT


def pack_scales(packed: Tensor, scales: Tensor) -> None:
    if packed.dtype == torch.int32:
        exponents = (scales.view(torch.int32) >> 23).to(torch.uint8)
        scales = torch.nn.functional.pad(exponents, (0, -scales.shape[-1] % 4)).view(torch.int32)
    packed.copy_(scales)


def refuse_wait_statistics(statistics: Tensor | None) -> None:
    if statistics is not None:
        raise NotImplementedError(
            "waits are not counted; `primusbuild comm check` finds slow ranks"
        )


class LowLatency(Streams):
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
        statistics = cumulative_local_expert_recv_stats
        aside = async_finish and not return_recv_hook
        with self._call(x.is_cuda, aside, None, x, topk_idx, statistics) as (event, results):
            layout = lay_out(topk_idx, num_experts, self.comm.size)
            traffic = Traffic(self.comm, layout, max_tokens=cap)
            arrays, receive = traffic.dispatch(
                [x], self.fp8_dtype if use_fp8 else None, round_scale, defer=return_recv_hook
            )
            received: Any = (
                (arrays[0], room_for_scales(arrays[1], use_ue8m0)) if use_fp8 else arrays[0]
            )

            def complete() -> None:
                receive()
                if use_fp8:
                    pack_scales(received[1], arrays[1])
                if statistics is not None:
                    statistics.add_(traffic.totals)

            # On the CPU everything has arrived, and the hook has nothing left to do.
            defers = return_recv_hook and x.is_cuda
            if not defers:
                complete()
            hook = complete if defers else receive
            results += [received, traffic]
        handle = Handle((traffic.sources, traffic.ranges, cap, x.shape[1], num_experts))
        handle.traffic, handle.dtype = traffic, x.dtype
        return received, traffic.totals, handle, event, hook if return_recv_hook else None

    def get_next_low_latency_combine_buffer(self, handle: Handle) -> Tensor:
        self._next_combine = torch.empty(
            (*handle.traffic.shape, handle[3]), dtype=handle.dtype, device=handle.traffic.device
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
        aside, traffic = async_finish and not return_recv_hook, handle.traffic
        with self._call(rows.is_cuda, aside, None, rows, topk_idx, topk_weights, traffic) as (
            event,
            results,
        ):
            out, receive = traffic.combine(
                rows, topk_weights.contiguous(), out=out, topk_idx=topk_idx, defer=return_recv_hook
            )
            results.append(out)
        return out, event, receive if return_recv_hook else None
