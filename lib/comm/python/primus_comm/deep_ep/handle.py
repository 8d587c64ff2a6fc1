"""The handle of a normal dispatch, with the six tensors of DeepEP V1's handle within one host."""

from typing import Any

import torch
from primus_comm import Group
from primus_comm.experts import Layout, lay_out
from primus_comm.traffic import Traffic
from torch import Tensor


def lay_out_by_rank(in_rank: Tensor) -> Layout:
    ranks = in_rank.shape[1]
    chosen = torch.where(in_rank, torch.arange(ranks, device=in_rank.device), -1)
    return lay_out(chosen, ranks, ranks)


class Handle(tuple[Any, ...]):
    """Callers take it apart, and pass its tensors through their own operators, so they hold all.

    0. rank_prefix_matrix: [i, j] is the tokens that ranks 0 to i send to rank j.
    1. channel_prefix_matrix: the tokens for each rank, as there is one channel.
    2. recv_channel_prefix_matrix: it is for the kernels, and ours need the most tokens of any rank.
    3. recv_src_idx: each received row's token at its sender.
    4. is_token_in_rank.
    5. send_head: each token's place among those for a rank, or -1.
    """

    traffic: Traffic
    is_padded: bool
    for_experts: Tensor  # the tokens that each local expert has got


def handle_of(traffic: Traffic, sent: Tensor, is_padded: bool) -> Handle:
    """`sent` is [senders, receivers]."""
    layout, ranks = traffic.layout, traffic.group.size
    handle = Handle(
        (
            sent.cumsum(0, dtype=torch.int32),
            layout.tokens_per_rank[:, None],
            traffic.most_tokens.expand(ranks, 1).contiguous(),
            traffic.sources,
            layout.is_token_in_rank,
            layout.rank_slots,
        )
    )
    handle.traffic, handle.is_padded = traffic, is_padded
    return handle


def whole(handle: Any, comm: Group) -> Handle:
    """Takes a handle, or any sequence of its tensors."""
    if hasattr(handle, "traffic"):
        return handle  # type: ignore[no-any-return]
    prefixes, _, most_tokens, sources, in_rank, _ = handle
    traffic = Traffic(comm, lay_out_by_rank(in_rank), len(sources), keeps_sources=True)
    ends = prefixes[:, comm.rank].long()
    counts = ends.diff(prepend=ends.new_zeros(1))
    traffic.ranges[0] = (ends - counts) << 32 | counts
    traffic.totals[0], traffic.most_tokens[0], traffic.sources = (
        ends[-1],
        most_tokens[0, 0],
        sources,
    )
    made = Handle(handle)
    made.traffic, made.is_padded = traffic, True
    return made
