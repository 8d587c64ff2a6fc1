"""DeepEP V2's ElasticBuffer, as far as expert parallelism goes."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .buffer import Buffer, Rows
from .expansion import Expansion, aligned
from .handle import Handle
from .streams import Streams
from .utils import Config, EventHandle, EventOverlap

Event = EventHandle | EventOverlap | None


@dataclass
class EPHandle:
    """The fields of DeepEP's that do not describe its own kernels' memory."""

    do_expand: bool
    num_experts: int
    expert_alignment: int
    num_max_tokens_per_rank: int
    num_sms: int
    topk_idx: Tensor
    num_recv_tokens: int
    num_expanded_tokens: int
    num_recv_tokens_per_expert_list: list[int]
    psum_num_recv_tokens_per_scaleup_rank: Tensor
    psum_num_recv_tokens_per_expert: Tensor
    num_unaligned_recv_tokens_per_expert: Tensor
    routing: Handle
    recv_topk_idx: Tensor
    expansion: Expansion | None


def overlap_of(*events: Event) -> EventOverlap | None:
    """One event that stands for all of them."""
    given = [event for event in events if event is not None]
    if len(given) < 2:
        return EventOverlap(given[0]) if given else None  # type: ignore[arg-type]
    for event in given:
        event.current_stream_wait()
    return EventOverlap(EventHandle())


class ElasticBuffer(Streams):
    """Rows always arrive in one order, so it is `deterministic` whatever is asked for."""

    def __init__(
        self,
        group: Any,
        num_bytes: int | None = None,
        num_cpu_bytes: int = 0,
        num_max_tokens_per_rank: int = 0,
        hidden: int = 0,
        num_topk: int = 0,
        use_fp8_dispatch: bool = False,
        deterministic: bool = False,
        *_tuning: Any,
        **_more: Any,
    ) -> None:
        self._buffer = Buffer(group)
        self.group, self.comm = group, self._buffer.comm
        self.rank_idx, self.num_ranks = self.comm.rank, self.comm.size
        self.num_max_tokens_per_rank, self.deterministic = num_max_tokens_per_rank, deterministic
        self.num_bytes = num_bytes or self.get_buffer_size_hint(
            group, num_max_tokens_per_rank, hidden
        )

    @staticmethod
    def get_buffer_size_hint(
        group: Any, num_max_tokens_per_rank: int, hidden: int, *_: Any, **_more: Any
    ) -> int:
        """Memory grows as needed. But callers compare these, to know when to make a new buffer."""
        return 2 * num_max_tokens_per_rank * hidden

    def destroy(self) -> None:
        self._buffer.destroy()

    @staticmethod
    def capture() -> EventHandle:
        return EventHandle()

    def barrier(self, *_: Any, **_more: Any) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.comm.barrier()

    def get_theoretical_num_sms(
        self, num_experts: int, num_topk: int, *_: Any, **_more: Any
    ) -> int:
        return Buffer.num_sms

    def get_theoretical_num_qps(self, num_sms: int) -> int:
        return 1

    def _first_dispatch(
        self,
        x: Rows,
        topk_idx: Tensor,
        weights: Tensor | None,
        *,
        experts: int,
        most: int,
        alignment: int,
        sms: int,
        syncs: bool,
        expands: bool,
    ) -> tuple[Rows, Tensor | None, EPHandle]:
        if most and len(topk_idx) > most:
            raise ValueError(f"{len(topk_idx)} tokens are over num_max_tokens_per_rank, {most}")
        if not syncs and not most:
            raise ValueError("without do_cpu_sync, num_max_tokens_per_rank must size the result")
        per_rank, _, per_expert, in_rank, _ = self._buffer.get_dispatch_layout(topk_idx, experts)
        rows, chosen, weights, listed, routing, _ = self._buffer.dispatch(
            x,
            None,
            per_rank,
            None,
            in_rank,
            per_expert,
            topk_idx,
            weights,
            alignment,
            0 if syncs else most * self.num_ranks,
            Config(sms),
        )
        assert chosen is not None and listed is not None and routing is not None
        counts = routing.for_experts
        ends, expansion = aligned(counts, alignment).cumsum(0, dtype=torch.int32), None
        if expands:
            expansion = Expansion(chosen, counts, alignment, sum(listed) if syncs else None)
            ends = ends - aligned(counts, alignment) + counts
        return (
            rows,
            weights,
            EPHandle(
                expands,
                experts,
                alignment,
                most,
                sms,
                topk_idx.clone(),
                len(chosen),
                expansion.size if expansion else 0,
                listed,
                routing[0][:, self.rank_idx].contiguous(),
                ends,
                counts,
                routing,
                chosen,
                expansion,
            ),
        )

    def dispatch(
        self,
        x: Rows,
        topk_idx: Tensor | None = None,
        topk_weights: Tensor | None = None,
        cumulative_local_expert_recv_stats: Tensor | None = None,
        num_experts: int | None = None,
        num_max_tokens_per_rank: int | None = None,
        expert_alignment: int | None = None,
        num_sms: int = 0,
        num_qps: int = 0,
        previous_event: Event = None,
        previous_event_before_epilogue: Event = None,
        async_with_compute_stream: bool = False,
        allocate_on_comm_stream: bool = False,
        handle: EPHandle | None = None,
        do_handle_copy: bool = True,
        do_cpu_sync: bool | None = None,
        do_expand: bool = False,
        do_zero_padding: bool = False,
        use_tma_aligned_col_major_sf: bool = False,
    ) -> tuple[Rows, Tensor | None, Tensor | None, EPHandle, EventOverlap]:
        """Rows that hold no token are always zeros."""
        statistics, parts = cumulative_local_expert_recv_stats, x if isinstance(x, tuple) else (x,)
        after, used = (
            overlap_of(previous_event, previous_event_before_epilogue),
            (x, topk_idx, topk_weights, handle, statistics),
        )
        with self._call(parts[0].is_cuda, async_with_compute_stream, after, used) as (
            event,
            results,
        ):
            if handle and topk_idx is None:
                rows, weights = self._dispatch_again(x, topk_weights, handle, num_sms)
            elif handle or topk_idx is None or not num_experts:
                raise ValueError("dispatch takes a handle, or else topk_idx and num_experts")
            else:
                rows, weights, handle = self._first_dispatch(
                    x,
                    topk_idx,
                    topk_weights,
                    experts=num_experts,
                    most=num_max_tokens_per_rank or self.num_max_tokens_per_rank,
                    alignment=expert_alignment or 1,
                    sms=num_sms or Buffer.num_sms,
                    syncs=do_cpu_sync is not False,
                    expands=do_expand,
                )
            if statistics is not None:
                statistics.add_(handle.num_unaligned_recv_tokens_per_expert)
            arrays = list(rows) if isinstance(rows, tuple) else [rows]
            if handle.expansion:
                arrays = list(map(handle.expansion.spread, arrays))
                weights = None if weights is None else handle.expansion.spread_choices(weights)
            if use_tma_aligned_col_major_sf and len(arrays) > 1:
                count, groups = arrays[1].shape
                arrays[1] = (
                    arrays[1].new_empty((groups, aligned(count, 4))).t()[:count].copy_(arrays[1])
                )
            results += [arrays, weights, handle]
        received: Any = tuple(arrays) if isinstance(x, tuple) else arrays[0]
        return received, None if handle.expansion else handle.recv_topk_idx, weights, handle, event

    def _dispatch_again(
        self, x: Rows, weights: Tensor | None, handle: EPHandle, sms: int
    ) -> tuple[Rows, Tensor | None]:
        def send(rows: Rows) -> Any:
            return self._buffer.dispatch(
                rows, handle.routing, config=Config(sms or handle.num_sms)
            )[0]

        rows = send(x)
        return rows, None if weights is None else send(weights).masked_fill(
            handle.recv_topk_idx < 0, 0
        )

    def combine(
        self,
        x: Tensor,
        handle: EPHandle,
        topk_weights: Tensor | None = None,
        bias: Rows | None = None,
        num_sms: int = 0,
        num_qps: int = 0,
        previous_event: Event = None,
        previous_event_before_epilogue: Event = None,
        async_with_compute_stream: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Tensor, Tensor | None, EventOverlap]:
        after, used = (
            overlap_of(previous_event, previous_event_before_epilogue),
            (x, handle, topk_weights, bias),
        )
        with self._call(x.is_cuda, async_with_compute_stream, after, used) as (event, results):
            if handle.expansion:
                x = handle.expansion.collect(x)
                if topk_weights is not None:
                    topk_weights = handle.expansion.collect_choices(topk_weights)
            rows, weights, _ = self._buffer.combine(
                x, handle.routing, topk_weights, bias, Config(num_sms or handle.num_sms)
            )
            results += [rows, weights]
        return rows, weights, event
