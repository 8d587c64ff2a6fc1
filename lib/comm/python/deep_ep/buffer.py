"""DeepEP V1's Buffer. Arguments that size or tune DeepEP's own kernels are taken and not needed."""

import os
from typing import Any, TypeAlias

import torch
from primus_comm import Group
from primus_comm.experts import Route, lay_out
from torch import Tensor

from .low_latency import LowLatency
from .utils import Config, EventHandle, EventOverlap

if not hasattr(torch, "float8_e4m3fn"):
    raise ImportError(f"deep_ep.Buffer needs PyTorch 2.1 or later, and this is {torch.__version__}")

topk_idx_t = torch.int64
Rows: TypeAlias = Tensor | tuple[Tensor, Tensor]


def wait_for(event: EventOverlap | None) -> None:
    if event is not None:
        event.current_stream_wait()


def pad(rows: Tensor | None, length: int, value: int = 0) -> Any:
    if rows is None or not length:
        return rows
    if len(rows) > length:
        raise ValueError(f"{len(rows)} tokens have come, and num_worst_tokens is {length}")
    padded = rows.new_full((length, *rows.shape[1:]), value)
    padded[: len(rows)] = rows
    return padded


class Buffer(LowLatency):
    """`group` is a torch.distributed group, or a primus_comm.Group.

    `fp8_dtype` is what low_latency_dispatch casts to; by default PRIMUSCOMM_FP8, or e4m3fn.
    """

    num_sms = 20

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

    def get_comm_stream(self) -> Any:
        return torch.cuda.current_stream()

    def get_dispatch_layout(
        self,
        topk_idx: Tensor,
        num_experts: int,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Tensor, Tensor | None, Tensor, Tensor, EventOverlap]:
        wait_for(previous_event)
        layout = lay_out(topk_idx, num_experts, self.group_size)
        per_host = None
        if max(self.comm.hosts):
            hosts = torch.tensor(self.comm.hosts, device=topk_idx.device)
            reached = [
                layout.is_token_in_rank[:, hosts == host].any(1).sum()
                for host in range(max(self.comm.hosts) + 1)
            ]
            per_host = torch.stack(reached).int()
        return (
            layout.tokens_per_rank,
            per_host,
            layout.tokens_per_expert,
            layout.is_token_in_rank,
            self.capture(),
        )

    def _route(self, in_rank: Tensor | None, per_expert: Tensor | None) -> tuple[Route, list[int]]:
        """The route, and the tokens that each local expert gets."""
        if in_rank is None or per_expert is None:
            raise ValueError("dispatch takes a handle, or what get_dispatch_layout has returned")
        ranks, sent = self.group_size, per_expert.cpu()
        counts = sent.new_empty(len(sent) // ranks)
        self.comm.reduce_scatter(counts, sent)
        chosen = torch.where(in_rank, torch.arange(ranks, device=in_rank.device), -1)
        return Route(self.comm, lay_out(chosen, ranks, ranks)), counts.tolist()

    def dispatch(
        self,
        x: Rows,
        handle: tuple[Route, int] | None = None,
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
    ) -> tuple[
        Rows, Tensor | None, Tensor | None, list[int] | None, tuple[Route, int] | None, EventOverlap
    ]:
        wait_for(previous_event)
        if (handle and topk_idx is not None) or (topk_idx is None and topk_weights is not None):
            raise ValueError("topk_weights need topk_idx, and a handle takes neither")
        if handle:
            (route, length), counts = handle, None
        else:
            (route, counts), length = (
                self._route(is_token_in_rank, num_tokens_per_expert),
                num_worst_tokens,
            )
        parts = tuple(
            pad(route.dispatch(part.contiguous()), length)
            for part in (x if isinstance(x, tuple) else [x])
        )
        rows: Any = parts if isinstance(x, tuple) else parts[0]
        if counts is None:
            return rows, None, None, None, None, self.capture()
        experts = weights = None
        if topk_idx is not None:
            experts = route.dispatch(topk_idx.contiguous()) - self.rank * len(counts)
            elsewhere = (experts < 0) | (experts >= len(counts))
            experts.masked_fill_(elsewhere, -1)
            if topk_weights is not None:
                weights = route.dispatch(topk_weights.contiguous()).masked_fill_(elsewhere, 0)
        aligned = [] if length else [count + -count % expert_alignment for count in counts]
        return (
            rows,
            pad(experts, length, -1),
            pad(weights, length),
            aligned,
            (route, length),
            self.capture(),
        )

    def combine(
        self,
        x: Tensor,
        handle: tuple[Route, int],
        topk_weights: Tensor | None = None,
        bias: Rows | None = None,
        config: Config | None = None,
        previous_event: EventOverlap | None = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Tensor, Tensor | None, EventOverlap]:
        wait_for(previous_event)
        route = handle[0]
        rows = route.combine(
            x[: route.received].contiguous(), biases=bias if isinstance(bias, tuple) else [bias]
        )
        weights = (
            None
            if topk_weights is None
            else route.combine(topk_weights[: route.received].contiguous())
        )
        return rows, weights, self.capture()
