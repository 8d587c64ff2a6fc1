"""Under torchrun, on two ranks: a tiny MoE layer through each caller of deep_ep.

Each trains for some steps, and is held against the same layer with all its experts in one process.
"""

import sys
import types

import deep_ep
import primus_comm  # noqa: F401
import torch
import torch.distributed as dist

dist.init_process_group("primus")
world = dist.group.WORLD
rank, size = dist.get_rank(), dist.get_world_size()
TOKENS, HIDDEN, LOCAL, TOPK = 13, 16, 3, 2
EXPERTS = LOCAL * size


def experts_on(rows, counts, weights):
    parts = rows[: sum(counts)].split(counts)
    done = [(part.float() @ weight).tanh() for part, weight in zip(parts, weights, strict=True)]
    return torch.cat([*done, rows[sum(counts) :].float()]).to(rows.dtype)


def densely(x, chosen, scores, weights):
    everything = torch.einsum("th,ehk->tek", x.float(), weights).tanh()
    picked = everything.gather(1, chosen[..., None].expand(-1, -1, HIDDEN))
    return (picked * scores[..., None]).sum(1)


def train(layer, dtype):
    torch.manual_seed(0)
    gate = torch.randn(HIDDEN, EXPERTS, requires_grad=True)
    weights = (torch.randn(EXPERTS, HIDDEN, HIDDEN) / 4).requires_grad_()
    x = torch.randn(size, TOKENS, HIDDEN)[rank].to(dtype).requires_grad_()
    losses = []
    for _ in range(8):
        scores, chosen = (x.float() @ gate / 4).softmax(1).topk(TOPK)
        own = weights if layer is densely else weights[rank * LOCAL : (rank + 1) * LOCAL]
        loss = (layer(x, chosen, scores, own).float() - x.detach().float() / 2).square().mean()
        gradients = torch.autograd.grad(loss, [gate, weights, x])
        for tensor, gradient in zip([gate, weights], gradients, strict=False):
            dist.all_reduce(gradient)
            tensor.data -= 2 * gradient
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0], losses
    return losses, gradients[2].float(), gate, weights


def megatron():
    # Megatron's import needs what PyTorch 2.16 has renamed.
    torch.jit.script = getattr(torch.jit, "script", lambda function: function)
    from megatron.core.transformer import TransformerConfig
    from megatron.core.transformer.moe.token_dispatcher import MoEFlexTokenDispatcher

    config = TransformerConfig(
        num_layers=1,
        hidden_size=HIDDEN,
        num_attention_heads=1,
        num_moe_experts=EXPERTS,
        moe_router_topk=TOPK,
        moe_router_dtype="fp32",
        moe_token_dispatcher_type="flex",
        expert_model_parallel_size=size,
    )
    alone, _ = dist.new_subgroups(1)
    groups = types.SimpleNamespace(ep=world, expt_tp=alone, tp_ep=world)
    dispatcher = MoEFlexTokenDispatcher(
        LOCAL, list(range(rank * LOCAL, (rank + 1) * LOCAL)), config, groups
    )

    def layer(x, chosen, scores, weights):
        probs = torch.zeros(TOKENS, EXPERTS).scatter(1, chosen, scores)
        sent = dispatcher.token_dispatch(*dispatcher.dispatch_preprocess(x, probs > 0, probs))
        rows, counts, probs = dispatcher.dispatch_postprocess(*sent)
        rows = (experts_on(rows, counts.tolist(), weights) * probs[:, None]).to(x.dtype)
        return dispatcher.combine_postprocess(
            dispatcher.token_combine(dispatcher.combine_preprocess(rows))
        )

    return layer


def torchtitan(is_static=False):
    from torchtitan.distributed.deepep import deepep

    if not is_static:
        # It registers its operators for GPUs alone.
        deepep._lib.impl("dispatch", deepep._dispatch_op_impl, "CPU")
        deepep._lib.impl("combine", deepep._combine_op_impl, "CPU")
    deepep.get_buffer(world, hidden=HIDDEN, num_max_tokens_per_rank=TOKENS, num_topk=TOPK)
    region = {"remat_region_name": "moe", "recompute": False}

    def layer(x, chosen, scores, weights):
        rows, counts, state = deepep.dispatch_tokens(
            x,
            chosen,
            scores,
            LOCAL,
            EXPERTS,
            num_tokens_per_rank=TOKENS,
            cuda_graph_compatible=is_static,
            **region,
        )
        result = deepep.combine_tokens(experts_on(rows, counts.tolist(), weights), state, **region)
        deepep.sync_combine()
        return result

    return layer


def sample():
    torch.manual_seed(1)
    weights = torch.randn(EXPERTS, HIDDEN, HIDDEN) / 4
    scores, chosen = torch.rand(size, TOKENS, EXPERTS)[rank].topk(TOPK)
    x = torch.randn(size, TOKENS, HIDDEN)[rank]
    return (
        x,
        chosen,
        scores,
        weights[rank * LOCAL : (rank + 1) * LOCAL],
        densely(x, chosen, scores, weights),
    )


def check_the_expanded_layout():
    buffer = deep_ep.ElasticBuffer(world, num_max_tokens_per_rank=TOKENS + 2)
    x, chosen, scores, weights, wanted = sample()
    for syncs in True, False:
        rows, none, row_scores, handle, _ = buffer.dispatch(
            x,
            chosen,
            scores,
            num_experts=EXPERTS,
            expert_alignment=4,
            do_expand=True,
            do_cpu_sync=syncs,
        )
        ends, counts = (
            handle.psum_num_recv_tokens_per_expert,
            handle.num_unaligned_recv_tokens_per_expert,
        )
        assert (
            none is None
            and not ((ends - counts) % 4).any()
            and row_scores.count_nonzero() == counts.sum()
        )
        assert not syncs or len(rows) == sum(handle.num_recv_tokens_per_expert_list)
        again = buffer.dispatch(x, topk_weights=scores, handle=handle)
        assert again[0].equal(rows) and again[2].equal(row_scores)
        for weight, end, count in zip(weights, ends, counts, strict=True):
            rows[end - count : end] = (rows[end - count : end] @ weight).tanh()
        result, back, _ = buffer.combine(rows * row_scores[:, None], handle, row_scores)
        torch.testing.assert_close((result, back), (wanted, scores))
    fp8 = x.to(torch.float8_e4m3fn), x[:, :2].contiguous()
    (values, scales), *_ = buffer.dispatch(fp8, handle=handle, use_tma_aligned_col_major_sf=True)
    assert values.float().equal(again[0].to(fp8[0].dtype).float()) and scales.equal(again[0][:, :2])
    assert scales.stride(0) == 1


def check_the_handle_of_v1():
    buffer = deep_ep.Buffer(world)
    x, chosen, *_ = sample()
    per_rank, _, per_expert, in_rank, _ = buffer.get_dispatch_layout(chosen, EXPERTS)
    numbered = (torch.arange(TOKENS) + 100.0 * rank)[:, None].repeat(1, HIDDEN).half()
    rows, _, _, _, handle, _ = buffer.dispatch(numbered, None, per_rank, None, in_rank, per_expert)
    prefixes, _, _, sources, mask, heads = handle
    senders = torch.bucketize(torch.arange(len(rows)), prefixes[:, rank].contiguous(), right=True)
    assert rows[:, 0].equal((100 * senders + sources).half()) and mask.equal(in_rank)
    assert (heads >= 0).equal(in_rank)
    copy = [tensor.clone() for tensor in handle]
    assert buffer.dispatch(numbered, copy)[0].equal(rows)
    assert buffer.combine(rows, copy)[0].equal(numbered * in_rank.sum(1, keepdim=True))
    rows, _, handle, *_ = buffer.low_latency_dispatch(
        x.half(), chosen, TOKENS, EXPERTS, use_fp8=False
    )
    result, *_ = buffer.low_latency_combine(rows, chosen, torch.ones(TOKENS, TOPK), handle)
    assert result.equal(TOPK * x.half())


if sys.argv[1] == "interface":
    check_the_expanded_layout()
    check_the_handle_of_v1()
else:
    layer = {"megatron": megatron, "torchtitan": torchtitan}[sys.argv[1]]()
    for dtype, error in (torch.float32, 1e-5), (torch.float16, 5e-3), (torch.bfloat16, 4e-2):
        torch.testing.assert_close(
            train(layer, dtype), train(densely, dtype), rtol=error, atol=error
        )
if sys.argv[1] == "torchtitan":
    *inputs, wanted = sample()
    with torch.no_grad():
        torch.testing.assert_close(torchtitan(is_static=True)(*inputs), wanted)
dist.destroy_process_group()
if rank == 0:
    print("passed")
