"""An expert-parallel MoE layer through deep_ep, held against the same layer in one process."""

import sys

import deep_ep
import torch
import torch.distributed as dist
from primus_comm.experts import cast_fp8

HIDDEN, TOPK, LOCAL, CAP = 264, 3, 4, 40
dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()
buffer = deep_ep.Buffer(dist.group.WORLD, 1 << 20, 0)
experts, mine = LOCAL * ranks, slice(rank * LOCAL, (rank + 1) * LOCAL)

torch.set_default_device(sys.argv[1] if sys.argv[1:] else "cpu")
torch.manual_seed(1)
counts = [0 if one == 1 and ranks > 2 else CAP - 7 * one for one in range(ranks)]
own = slice(sum(counts[:rank]), sum(counts[: rank + 1]))
tokens, targets = torch.randn(2, sum(counts), HIDDEN)
matrices, router = torch.randn(experts, HIDDEN, HIDDEN) / 16, torch.randn(HIDDEN, experts) / 16
chosen = (tokens @ router).topk(TOPK).indices.masked_fill(torch.rand(len(tokens), TOPK) < 0.15, -1)
chosen[3] = -1


def difference(a, b):
    """DeepEP's measure."""
    a, b = a.double() + 1, b.double() + 1
    return float(1 - 2 * (a * b).sum() / (a * a + b * b).sum()) if a.numel() else 0


def dispatch(x, **more):
    layout = buffer.get_dispatch_layout(chosen[own], experts)
    assert (layout[1] is None) == (max(buffer.comm.hosts) == 0)
    return buffer.dispatch(x, None, layout[0], layout[1], layout[3], layout[2], **more)


class Dispatch(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weights):
        rows, local, weights, _, ctx.handle, _ = dispatch(
            x, topk_idx=chosen[own], topk_weights=weights
        )
        return rows, weights, local, ctx.handle

    @staticmethod
    def backward(ctx, rows, weights, *_):
        return buffer.combine(rows, ctx.handle, weights)[:2]


class Combine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rows, handle):
        ctx.handle = handle
        return buffer.combine(rows, handle)[0]

    @staticmethod
    def backward(ctx, gradient):
        return buffer.dispatch(gradient, ctx.handle)[0], None


def apply_experts(x, weights, choices, matrices):
    shares = [
        (weights * (choices == number)).sum(1, keepdim=True) for number in range(len(matrices))
    ]
    return sum(
        share * torch.tanh(x.float() @ one) for share, one in zip(shares, matrices, strict=True)
    )


def gate(x, router, choices):
    return (x.float() @ router).softmax(1).gather(1, choices.clamp(min=0))


def check_layer(dtype, tolerance):
    whole = [one.clone().requires_grad_() for one in (tokens.to(dtype), matrices, router)]
    expected = apply_experts(whole[0], gate(whole[0], whole[2], chosen), chosen, whole[1])
    (expected * targets).sum().backward()
    part = [one.clone().requires_grad_() for one in (tokens[own].to(dtype), matrices[mine], router)]
    rows, weights, local, handle = Dispatch.apply(part[0], gate(part[0], part[2], chosen[own]))
    result = Combine.apply(apply_experts(rows, weights, local, part[1]).to(dtype), handle)
    (result * targets[own]).sum().backward()
    buffer.comm.all_reduce(part[2].grad)
    pairs = [(result, expected[own]), (part[0].grad, whole[0].grad[own])]
    for got, wanted in [*pairs, (part[1].grad, whole[1].grad[mine]), (part[2].grad, whole[2].grad)]:
        assert (got.float() - wanted).norm() <= tolerance * wanted.float().norm()


def check_order_counts_and_options():
    x, here = tokens.bfloat16(), (chosen // LOCAL == rank).any(1)
    per_expert = [int((chosen == one).sum()) for one in range(experts)][mine]
    rows, local, _, aligned, handle, _ = dispatch(x[own], topk_idx=chosen[own], expert_alignment=8)
    assert torch.equal(rows, x[here])
    assert torch.equal(local, torch.where(chosen // LOCAL == rank, chosen % LOCAL, -1)[here])
    assert aligned == [-(-count // 8) * 8 for count in per_expert]
    (values, scales), _, _, plain, _, _ = dispatch(cast_fp8(x[own]))
    assert plain == per_expert
    assert torch.equal(values.float(), cast_fp8(x)[0].float()[here])
    assert torch.equal(scales, cast_fp8(x)[1][here])
    rows, local, _, none, handle, _ = dispatch(x[own], topk_idx=chosen[own], num_worst_tokens=999)
    assert (len(rows), none, local[int(here.sum()) :].max()) == (999, [], -1)
    assert torch.equal(buffer.dispatch(x[own], handle)[0], rows)
    copies = sum((chosen[own] // LOCAL == one).any(1, keepdim=True) for one in range(ranks))
    combined = buffer.combine(rows, handle, bias=(x[own], x[own]))[0]
    assert torch.equal(combined, (x[own].float() * (copies + 2)).bfloat16())


def check_cast_against_pytorch():
    x = (tokens[:, :256] * torch.logspace(-7, 4, len(tokens))[:, None]).bfloat16()
    groups = x.float().view(-1, 2, 128)
    amax = groups.abs().amax(2).clamp(min=1e-4)
    for dtype, largest in [(torch.float8_e4m3fn, 448), (torch.float8_e4m3fnuz, 240)]:
        values, scales = cast_fp8(x, dtype)
        expected = (
            (groups * (torch.tensor(float(largest)) / amax)[..., None])
            .clamp(-largest, largest)
            .to(dtype)
        )
        assert torch.equal(values.view(torch.uint8), expected.view(torch.uint8).flatten(1))
        assert torch.equal(scales, amax / torch.full_like(amax, largest))
        assert torch.equal(cast_fp8(x, dtype, round_scale=True)[1], scales.log2().ceil().exp2())


def check_low_latency(limit, **options):
    x, weights, seen = tokens.bfloat16(), gate(tokens, router, chosen), torch.ones(LOCAL).int()
    rows, filled, handle, _, _ = buffer.low_latency_dispatch(
        x[own], chosen[own], CAP, experts, seen, **options
    )
    if options["use_fp8"]:
        values, scales = rows
        assert scales.stride(1) == 1
        if options.get("use_ue8m0"):
            scales = (
                scales.flatten().clone().view(torch.uint8).view(LOCAL, -1, 4).float() - 127
            ).exp2()
        rows = (values.float() * scales.repeat_interleave(128, 2)[..., :HIDDEN]).bfloat16()
    assert rows.shape == (LOCAL, ranks * CAP, HIDDEN)
    assert torch.equal(seen, filled + 1)
    numbers = torch.cat([torch.arange(count) for count in counts])
    for local, count in enumerate(filled):
        sent = (chosen == rank * LOCAL + local).any(1)
        assert torch.equal(handle[0][local, :count], numbers[sent].int())
        assert difference(rows[local, :count], x[sent]) < limit
    result, _, hook = buffer.low_latency_combine(
        rows, chosen[own], weights[own], handle, return_recv_hook=True
    )
    hook()
    assert difference(result, (x * (weights * (chosen >= 0)).sum(1, keepdim=True))[own]) < limit


def check_overlap():
    x = tokens.bfloat16()
    layout = buffer.get_dispatch_layout(chosen[own], experts, buffer.capture(), async_finish=True)
    options = {"previous_event": layout[4], "async_finish": True, "num_worst_tokens": len(x)}
    rows, *_, handle, event = buffer.dispatch(
        x[own], None, *layout[:2], layout[3], layout[2], **options
    )
    combined, _, event = buffer.combine(rows, handle, previous_event=event, async_finish=True)
    event.current_stream_wait()
    copies = sum((chosen[own] // LOCAL == one).any(1, keepdim=True) for one in range(ranks))
    assert torch.equal(combined, (x[own].float() * copies).bfloat16())


def check_replay_without_the_first_choice():
    x, choices = tokens[own].bfloat16(), chosen[own].clone()
    weights, first = torch.ones(len(x), TOPK), torch.arange(TOPK) == 0

    def layer():
        rows, _, handle, _, hook = buffer.low_latency_dispatch(
            x, choices, CAP, experts, use_fp8=False, return_recv_hook=True
        )
        hook()
        return buffer.low_latency_combine(rows, choices.masked_fill(first, -1), weights, handle)[0]

    result = layer()
    if x.is_cuda:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = layer()
    for _ in range(3):
        choices.copy_(choices.roll(1, 0))
        if x.is_cuda:
            graph.replay()
        else:
            result = layer()
        assert torch.equal(result, (x.float() * (choices[:, 1:] >= 0).sum(1, True)).bfloat16())


check_overlap()
check_replay_without_the_first_choice()
check_layer(torch.float32, 1e-5)
check_layer(torch.bfloat16, 1e-2)
check_order_counts_and_options()
check_cast_against_pytorch()
check_low_latency(1e-5, use_fp8=False)
check_low_latency(9e-4, use_fp8=True)
check_low_latency(9e-4, use_fp8=True, round_scale=True, use_ue8m0=True)
buffer.comm.barrier()
if rank == 0:
    print("passed over", buffer.comm.transport(ranks - 1))
dist.destroy_process_group()
