"""DeepEP V1's Buffer. Of the settings for DeepEP's own kernels, only the number of SMs counts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch
from primus_comm import Group
from primus_comm.experts import lay_out
from primus_comm.traffic import Traffic
from torch import Tensor

from .handle import Handle, handle_of, lay_out_by_rank, whole
from .low_latency import LowLatency
from .utils import Config, EventHandle, EventOverlap

if not hasattr(torch, "float8_e4m3fn"):
    raise ImportError(f"deep_ep.Buffer needs PyTorch 2.1 or later, and this is {torch.__version__}")

topk_idx_t = torch.int64
Rows: TypeAlias = Tensor | tuple[Tensor, Tensor]


def fit(rows: Tensor, traffic: Traffic) -> Tensor:
    """A caller may have padded its rows, or cut off those that num_worst_tokens has added."""
    missing = traffic.shape[0] - len(rows)
    if missing > 0 and len(rows) >= int(traffic.totals):
        return torch.nn.functional.pad(rows, (0, 0, 0, missing))
    return rows[: traffic.shape[0]].contiguous()


class Buffer(LowLatency):
    """`group` is a torch.distributed group, or a primus_comm.Group.

    `fp8_dtype` is what low_latency_dispatch casts to; by default PRIMUSCOMM_FP8, or e4m3fn.
    """

    num_sms = 20
    _hosts: Tensor | None = None

    def __init__(
        self,
        group: Any,
        num_nvl_bytes: int = 0,
        num_rdma_bytes: int = 0,
        low_latency_mode: bool = False,
        *_tuning: Any,
        fp8_dtype: torch.dtype | None = None,
        **more: Any,
    ) -> None:
        if more.get("enable_shrink"):
            raise NotImplementedError("a group cannot go on without one of its ranks")
        self.group = group
        self.comm = group if isinstance(group, Group) else Group.from_torch(group)
        self.rank, self.group_size = self.comm.rank, self.comm.size
        self.num_nvl_bytes, self.num_rdma_bytes = num_nvl_bytes, num_rdma_bytes
        self.low_latency_mode = low_latency_mode
        name = os.environ.get("PRIMUSCOMM_FP8", "").strip().lower() or "e4m3fn"
        if name not in ("e4m3fn", "e4m3fnuz"):
            raise ValueError(f"PRIMUSCOMM_FP8 is {name}, and must be e4m3fn or e4m3fnuz")
        self.fp8_dtype = fp8_dtype or getattr(torch, f"float8_{name}")

    def destroy(self) -> None:
        if self.comm is not self.group:
            self.comm.close()

    @staticmethod
    def is_sm90_compiled() -> bool:
        """Callers ask this to learn whether there is FP8."""
        return True

    @staticmethod
    def set_num_sms(new_num_sms: int) -> None:
        Buffer.num_sms = new_num_sms

    @staticmethod
    def capture() -> EventOverlap:
        return EventOverlap(EventHandle())

    @staticmethod
    def get_dispatch_config(num_ranks: int) -> Config:
        return Config(Buffer.num_sms)

    get_combine_config = get_dispatch_config

    def _tokens_per_host(self, in_rank: Tensor) -> Tensor | None:
        if not max(self.comm.hosts):
            return None
        if self._hosts is None or self._hosts.device != in_rank.device:
            self._hosts = torch.nn.functional.one_hot(
                torch.tensor(self.comm.hosts, device="cpu")
            ).to(in_rank.device, torch.float32)
        return (in_rank.float() @ self._hosts > 0).sum(0, dtype=torch.int32)

    @contextmanager
    def _capped(self, config: Config | None) -> Iterator[None]:
        """DeepEP's low-latency calls take no such number, so it holds for one call alone."""
        self.comm.set_max_blocks((config or Buffer).num_sms)
        try:
            yield
        finally:
            self.comm.set_max_blocks(0)

    def get_dispatch_layout(
        self,
        topk_idx: Tensor,
        num_experts: int,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Tensor, Tensor | None, Tensor, Tensor, EventOverlap]:
        with self._call(topk_idx.is_cuda, async_finish, previous_event, topk_idx) as (
            event,
            results,
        ):
            layout = lay_out(topk_idx, num_experts, self.group_size)
            per_host = self._tokens_per_host(layout.is_token_in_rank)
            results += [layout, per_host]
        return (
            layout.tokens_per_rank,
            per_host,
            layout.tokens_per_expert,
            layout.is_token_in_rank,
            event,
        )

    def _plan(
        self, in_rank: Tensor, per_expert: Tensor, worst: int
    ) -> tuple[Traffic, Tensor, Tensor]:
        """Also the tokens by sender and receiver, and those that each local expert gets."""
        ranks, layout = self.group_size, lay_out_by_rank(in_rank)
        own = torch.cat([layout.tokens_per_rank, per_expert.to(layout.tokens_per_rank)])
        counts = own.new_empty((ranks, len(own)))
        waits = not (worst and in_rank.is_cuda)
        was_blocking, self.comm.blocking = self.comm.blocking, waits
        try:
            self.comm.all_gather(counts, own)
        finally:
            self.comm.blocking = was_blocking
        sent, for_experts = (
            counts[:, :ranks],
            counts[:, ranks:].sum(0, dtype=torch.int32).view(ranks, -1),
        )
        rows = max(int(sent[:, self.rank].sum()), worst) if waits else worst
        return Traffic(self.comm, layout, rows, keeps_sources=True), sent, for_experts[self.rank]

    def _localize(
        self, experts: Tensor, weights: Tensor | None, traffic: Traffic, count: int
    ) -> None:
        experts -= self.rank * count
        unused = torch.arange(len(experts), device=experts.device)[:, None] >= traffic.totals
        elsewhere = (experts < 0) | (experts >= count) | unused
        experts.masked_fill_(elsewhere, -1)
        if weights is not None:
            weights.masked_fill_(elsewhere, 0)

    def dispatch(
        self,
        x: Rows,
        handle: Handle | None = None,
        num_tokens_per_rank: Tensor | None = None,
        num_tokens_per_rdma_rank: Tensor | None = None,
        is_token_in_rank: Tensor | None = None,
        num_tokens_per_expert: Tensor | None = None,
        topk_idx: Tensor | None = None,
        topk_weights: Tensor | None = None,
        expert_alignment: int = 1,
        num_worst_tokens: int = 0,
        config: Config | None = None,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Rows, Tensor | None, Tensor | None, list[int] | None, Handle | None, EventOverlap]:
        if (handle and topk_idx is not None) or (topk_idx is None and topk_weights is not None):
            raise ValueError("topk_weights need topk_idx, and a handle takes neither")
        parts = list(x) if isinstance(x, tuple) else [x]
        arrays = [one for one in [*parts, topk_idx, topk_weights] if one is not None]
        used = arrays, handle, is_token_in_rank, num_tokens_per_expert
        with (
            self._call(parts[0].is_cuda, async_finish, previous_event, used) as (event, results),
            self._capped(config),
        ):
            if handle:
                handle = whole(handle, self.comm)
                traffic, worst, counts = handle.traffic, 0, None
            elif is_token_in_rank is None or num_tokens_per_expert is None:
                raise ValueError(
                    "dispatch takes a handle, or what get_dispatch_layout has returned"
                )
            else:
                worst = num_worst_tokens
                traffic, sent, counts = self._plan(is_token_in_rank, num_tokens_per_expert, worst)
            is_padded = handle.is_padded if handle else worst > 0
            received, _ = traffic.dispatch([one.contiguous() for one in arrays], zeroed=is_padded)
            if counts is not None:
                handle = handle_of(traffic, sent, is_padded)
                handle.for_experts = counts
                listed = [] if worst else counts.tolist()
            if 0 < worst < traffic.shape[0]:
                raise ValueError(
                    f"{traffic.shape[0]} tokens have come, and num_worst_tokens is {worst}"
                )
            experts = None if topk_idx is None else received[len(parts)]
            weights = None if topk_weights is None else received[-1]
            if experts is not None and num_tokens_per_expert is not None:
                self._localize(
                    experts, weights, traffic, len(num_tokens_per_expert) // self.group_size
                )
            results += [received, traffic, handle, counts]
        rows: Any = tuple(received[: len(parts)]) if isinstance(x, tuple) else received[0]
        if counts is None:
            return rows, None, None, None, None, event
        aligned = [count + -count % expert_alignment for count in listed]
        return rows, experts, weights, aligned, handle, event

    def combine(
        self,
        x: Tensor,
        handle: Handle,
        topk_weights: Tensor | None = None,
        bias: Rows | None = None,
        config: Config | None = None,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Tensor, Tensor | None, EventOverlap]:
        biases = bias if isinstance(bias, tuple) else [bias]
        used = x, handle, topk_weights, biases
        with (
            self._call(x.is_cuda, async_finish, previous_event, used) as (event, results),
            self._capped(config),
        ):
            traffic = whole(handle, self.comm).traffic
            rows, _ = traffic.combine(fit(x, traffic), biases=biases)
            weights = (
                None if topk_weights is None else traffic.combine(fit(topk_weights, traffic))[0]
            )
            results += [rows, weights, traffic]
        return rows, weights, event
