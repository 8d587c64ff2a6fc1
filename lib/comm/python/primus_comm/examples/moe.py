"""Trains a small mixture of experts, with the experts spread over the ranks by deep_ep.Buffer.

    torchrun --nproc-per-node 2 -m primus_comm.examples.moe

Each rank takes a GPU if the node has one for each, and else the CPU. The exit status is 1 unless
the loss falls to half.
"""

import argparse
import os
import sys
from typing import Any

import torch
import torch.distributed as dist
from deep_ep import Buffer
from torch import Tensor, nn

HIDDEN, TOKENS, EXPERTS_PER_RANK, TOPK = 32, 128, 2, 2


class Dispatch(torch.autograd.Function):  # type: ignore[misc]
    """Sends each token to the ranks of its experts. Its gradient comes back by a combine."""

    @staticmethod
    def forward(ctx: Any, buffer: Buffer, x: Tensor, chosen: Tensor, weights: Tensor) -> Any:
        per_rank, per_host, per_expert, in_rank, _ = buffer.get_dispatch_layout(
            chosen, EXPERTS_PER_RANK * buffer.group_size
        )
        rows, experts, shares, _, handle, _ = buffer.dispatch(
            x,
            num_tokens_per_rank=per_rank,
            num_tokens_per_rdma_rank=per_host,
            is_token_in_rank=in_rank,
            num_tokens_per_expert=per_expert,
            topk_idx=chosen,
            topk_weights=weights,
        )
        ctx.buffer, ctx.handle = buffer, handle
        return rows, shares, experts, handle

    @staticmethod
    def backward(ctx: Any, rows: Tensor, shares: Tensor, *_: Any) -> Any:
        x, weights, _ = ctx.buffer.combine(rows, ctx.handle, topk_weights=shares)
        return None, x, None, weights


class Combine(torch.autograd.Function):  # type: ignore[misc]
    """Sums the experts' results at each token's own rank. Its gradient goes by a dispatch."""

    @staticmethod
    def forward(ctx: Any, buffer: Buffer, rows: Tensor, handle: Any) -> Any:
        ctx.buffer, ctx.handle = buffer, handle
        return buffer.combine(rows, handle)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return None, ctx.buffer.dispatch(gradient, ctx.handle)[0], None


class MixtureOfExperts(nn.Module):  # type: ignore[misc]
    """Every rank has the same router, and experts of its own."""

    def __init__(self, buffer: Buffer) -> None:
        super().__init__()
        self.buffer = buffer
        torch.manual_seed(0)
        self.router = nn.Linear(HIDDEN, EXPERTS_PER_RANK * buffer.group_size)
        torch.manual_seed(1 + buffer.rank)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(HIDDEN, 2 * HIDDEN), nn.GELU(), nn.Linear(2 * HIDDEN, HIDDEN))
            for _ in range(EXPERTS_PER_RANK)
        )

    def forward(self, x: Tensor) -> Any:
        scores, chosen = self.router(x).topk(TOPK)
        rows, shares, experts, handle = Dispatch.apply(self.buffer, x, chosen, scores.softmax(1))
        result = torch.zeros_like(rows)
        for number, expert in enumerate(self.experts):
            tokens, slots = torch.where(experts == number)
            result = result.index_add(0, tokens, shares[tokens, slots, None] * expert(rows[tokens]))
        return Combine.apply(self.buffer, result, handle)


def choose_device() -> torch.device:
    if torch.cuda.device_count() < int(os.environ.get("LOCAL_WORLD_SIZE", "1")):
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    torch.cuda.set_device(device)
    return device


def train(buffer: Buffer, device: torch.device, steps: int) -> list[float]:
    """Learns a fixed function from fresh tokens. Returns each step's loss over all ranks."""
    teacher = torch.randn(HIDDEN, HIDDEN, generator=torch.Generator().manual_seed(0)).to(device)
    model = MixtureOfExperts(buffer).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    losses = []
    for step in range(1, steps + 1):
        x = torch.randn(TOKENS, HIDDEN, device=device)
        target = torch.tanh(x @ teacher / HIDDEN**0.5)
        loss = nn.functional.mse_loss(model(x), target) / buffer.group_size
        optimizer.zero_grad()
        loss.backward()
        # An expert's gradient holds every rank's tokens already, and the router's does not.
        for parameter in model.router.parameters():
            dist.all_reduce(parameter.grad)
        optimizer.step()
        total = loss.detach()
        dist.all_reduce(total)
        losses.append(total.item())
        if buffer.rank == 0 and (step == 1 or step % 10 == 0):
            print(f"step {step}: loss {losses[-1]:.4f}", flush=True)
    return losses


def main() -> int:
    parser = argparse.ArgumentParser(description="Trains a small mixture of experts.")
    parser.add_argument("--steps", type=int, default=60)
    steps = parser.parse_args().steps
    if steps < 1:
        parser.error("--steps must be at least 1")
    if "RANK" not in os.environ:
        parser.error("start it with: torchrun --nproc-per-node 2 -m primus_comm.examples.moe")
    device = choose_device()
    dist.init_process_group("gloo" if device.type == "cpu" else "nccl")
    buffer = Buffer(dist.group.WORLD)
    losses = train(buffer, device, steps)
    has_learnt = losses[-1] <= losses[0] / 2
    if buffer.rank == 0:
        print(
            f"the loss {'fell' if has_learnt else 'did not fall to half: it went'} from "
            f"{losses[0]:.4f} to {losses[-1]:.4f} on {buffer.group_size} ranks ({device.type})",
            flush=True,
        )
    dist.barrier()
    buffer.destroy()
    dist.destroy_process_group()
    return 0 if has_learnt else 1


if __name__ == "__main__":
    sys.exit(main())
