"""Two ranks compile, register and select plans, on plain buffers."""

import dataclasses
from array import array

import primus_comm as comm
from primus_comm import algorithms


def fails(kind, text, call, *arguments):
    try:
        call(*arguments)
    except kind as error:
        return text in str(error)
    return False


def forget_the_other(ranks):
    for rank in ranks:
        rank.copy(rank.input[0], rank.output[0])


def read_and_write_far(ranks):
    ranks[0].copy(ranks[1].input[0], ranks[1].scratch[0])


def swap_on_two_blocks(ranks):
    for rank, other in [ranks, ranks[::-1]]:
        rank.copy(other.input[rank], rank.scratch[0], block=1)
        rank.reduce([rank.input[rank], rank.scratch[0]], rank.output[rank])
        rank.copy(rank.output[rank], other.output[rank], block=2)


def runs_after(plans, count, op="sum"):
    before = [plan.runs for plan in plans]
    values = array("i", [group.rank + 2] * count)
    group.all_reduce(values, op)
    assert set(values) == {{"sum": 5, "max": 3}[op]}
    return [plan.runs - earlier for plan, earlier in zip(plans, before, strict=True)]


spec = comm.AlgoSpec("swap", "allreduce", 2)
assert fails(comm.CommError, "result", comm.compile, forget_the_other, spec)
assert fails(ValueError, "rank 0 has no operation", comm.compile, read_and_write_far, spec)
swap = comm.compile(swap_on_two_blocks, spec)
assert swap.verify() == []
assert comm.compile(swap_on_two_blocks, spec).path == swap.path
assert comm.Plan.load(swap.path).id == swap.id
quick = comm.compile(
    algorithms.low_latency_allreduce, dataclasses.replace(spec, max_message_size=64)
)
assert quick.path != swap.path

group = comm.Group.from_env()
plans = [comm.register_plan(swap, {"default": 1}), comm.register_plan(quick.path, {"small": 7})]
assert runs_after(plans, 16) == [0, 1]
assert runs_after(plans, 32, "max") == [1, 0]
assert runs_after(plans, 33) == [0, 0]

group.all_reduce(large := array("b", [100] * 64), "average")
assert set(large) == {100}

heard = []
comm.set_selector(lambda fitting, request: heard.append((fitting, request)) or fitting[0])
assert runs_after(plans, 16) == [1, 0]
assert heard == [(plans, comm.Request("allreduce", 2, 2, 64, "int32", "sum"))]
assert plans[1].tags == {"small": 7}
comm.set_selector(lambda *_: comm.BUILT_IN)
assert runs_after(plans, 16) == [0, 0]
comm.set_selector(None)
comm.unregister_plans()
assert runs_after(plans, 16) == [0, 0]
group.close()
print("passed")
