"""Under torchrun, on three ranks: what a job does with the backend primus beyond plain calls."""

import sys
import tempfile
import threading
import time
from datetime import timedelta

import primus_comm.backend
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook

dist.init_process_group("primus")
rank, size = dist.get_rank(), dist.get_world_size()
after, before = (rank + 1) % size, (rank - 1) % size
IS_RECENT = primus_comm.backend.takes_python_backends()
TOTAL = sum(range(size))


def full(value, count=4):
    return torch.full((count,), float(value))


def fails(pattern, call):
    try:
        call()
    except (RuntimeError, ValueError) as error:
        assert pattern in str(error), error
    else:
        raise AssertionError(f"nothing has failed with {pattern}")


def an_asynchronous_call_returns_before_its_peers_make_theirs():
    if rank:
        dist.recv(full(0), before)
    first = full(rank)
    works = [dist.all_reduce(one, async_op=True) for one in (first, full(1))]
    if after:
        assert not works[0].is_completed()
        dist.send(full(0), after)
    dist.broadcast(first, 0)  # It comes after those two.
    assert works[0].is_completed() and first.equal(full(TOTAL))
    assert works[1].get_future().then(lambda done: done.value()[0] * 2).wait().equal(full(2 * size))


def any_thread_may_call():
    sums = []

    def repeat(is_async):
        for _ in range(100):
            work = dist.all_reduce(ones := full(1, 1 << 15), async_op=is_async)
            sums.append((not work or work.wait()) and ones.unique().tolist())

    threads = [threading.Thread(target=repeat, args=(number == 0,)) for number in range(3)]
    for action in threading.Thread.start, threading.Thread.join:
        list(map(action, threads))
    assert sums == [[size]] * 300


def callbacks_that_call_again_keep_one_order():
    """PowerSGD starts and awaits allreduces from within the callbacks of others."""
    torch.manual_seed(0)
    model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(6)))
    model = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.02)
    state = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=0.5)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    for step in range(10):
        time.sleep(0.01 * ((rank + step) % size))
        model(torch.full((2, 64), rank + 1.0)).sum().backward()
    gradients = torch.cat([one.grad.flatten() for one in model.parameters()])
    dist.all_gather(everyone := [torch.empty_like(gradients) for _ in range(size)], gradients)
    assert all(one.equal(gradients) for one in everyone)


def tags_and_sources_choose_the_message():
    sends = [dist.isend(full(10 * tag + turn), after, tag=tag) for tag in (1, 2) for turn in (0, 1)]
    for tag, turn in (2, 0), (1, 0), (1, 1), (2, 1):
        dist.recv(got := torch.empty(4, 2)[:, 0], before, tag=tag)
        assert got.equal(full(10 * tag + turn))
    assert all(work.wait() for work in sends)
    if rank:
        dist.send(full(rank), 0, tag=7)
    else:
        got = [full(0) for _ in range(size - 1)]
        assert [dist.recv(one, tag=7) for one in got] == [int(one[0]) for one in got]
        assert {int(one[0]) for one in got} == {1, 2}
    sending = dist.isend(full(0, 5), after, tag=3)
    fails("has sent 20 bytes, and the tensor has 16", lambda: dist.recv(full(0), before, tag=3))
    sending.wait()


def the_rarer_calls_work():
    parts = [full(rank, count + 1) for count in range(size)]
    dist.reduce_scatter(own := full(0, rank + 1), parts)
    assert own.equal(full(TOTAL, rank + 1)) and parts[0].equal(full(rank, 1))
    dist.all_reduce(bits := torch.tensor([1 << rank]), dist.ReduceOp.BOR)
    assert bits.item() == 7
    sparse = torch.sparse_coo_tensor(
        [[0, rank + 1][:rank]], [1.0] * rank, (5,), check_invariants=True
    )
    dist.all_reduce(sparse)
    assert sparse.to_dense().tolist() == [2, 0, 0, 1, 0]
    with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True) as manager:
        tensors = [full(rank), full(1, 2)]
        for tensor in tensors:
            dist.all_reduce(tensor)
    manager.wait()
    assert [one[0] for one in tensors] == [TOTAL, size]
    with torch.inference_mode():
        dist.all_reduce(strided := torch.ones(3, 2).t(), async_op=True).wait()
    assert strided.equal(torch.full((2, 3), 3.0))
    wrapped = functional.all_reduce(full(rank), "sum", dist.group.WORLD)
    dist.all_reduce(wrapped)
    assert wrapped.tolist() == [TOTAL * size] * 4


def a_monitored_barrier_names_who_is_late():
    group = dist.new_group()
    group.monitored_barrier(timedelta(seconds=20))
    if rank != 2:
        fails("Rank 2 failed", lambda: group.monitored_barrier(timedelta(seconds=1)))
    dist.barrier()


def a_group_fails_alone_after_its_new_timeout_or_an_abort():
    slow, aborted = dist.new_group(), dist.new_group()
    slow.set_timeout(timedelta(seconds=0.5))
    if rank == 0:
        fails("timed out", lambda: dist.recv(full(0), 1, slow))
        future = dist.all_reduce(full(0), group=slow, async_op=True).get_future()
        fails("waited 0.5 s", future.wait)
        pending = dist.irecv(full(0), 1, aborted)
        aborted.abort()
        fails("was aborted", pending.wait)
        fails("destroyed or aborted", lambda: dist.barrier(aborted))
    else:
        fails("was aborted", lambda: dist.barrier(aborted))
    dist.barrier()
    for group in slow, aborted:
        dist.destroy_process_group(group)


def the_profiler_sees_a_call():
    with torch.profiler.profile(record_shapes=True) as trace:
        dist.all_reduce(full(0))
    assert [one.input_shapes for one in trace.events() if one.name == "primus:all_reduce"] == [
        [[4]]
    ]


def pytorch_treats_it_as_one_of_its_own():
    from torch.distributed import checkpoint
    from torch.distributed.checkpoint import state_dict
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor.debug import CommDebugMode

    assert dist.group.WORLD.name() == "primus"
    part = dist.split_group(split_ranks=[[2, 0], [1]])
    dist.all_reduce(tensor := full(rank), group=part)
    assert tensor.equal(full(1 if rank == 1 else 2))
    for backends, serves in ("cpu:gloo,cuda:primus", "gloo"), ("cuda:gloo,cpu:primus", "primus"):
        mixed = dist.new_group(backend=backends)
        assert mixed._get_backend(torch.device("cpu")).name() == serves
        dist.all_reduce(full(0), group=mixed)
    with CommDebugMode() as seen:
        dist.all_reduce(full(0))
    assert seen.get_total_counts() == 1

    model = fully_shard(nn.Linear(6, 6), mesh=init_device_mesh("cpu", (size,)))
    whole = {"weight": torch.eye(6), "bias": torch.arange(6.0)} if rank == 0 else {}
    options = state_dict.StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    state_dict.set_model_state_dict(model, whole, options=options)
    folders = [tempfile.mkdtemp(dir=sys.argv[1])]
    dist.broadcast_object_list(folders)
    aside = dist.new_group()
    saving = checkpoint.async_save(
        model.state_dict(), checkpoint_id=folders[0], process_group=aside
    )
    assert model(torch.ones(6)).tolist() == [1, 2, 3, 4, 5, 6]
    saving.result()
    checkpoint.load(loaded := {"bias": torch.zeros(6)}, checkpoint_id=folders[0])
    assert loaded["bias"].equal(torch.arange(6.0))


an_asynchronous_call_returns_before_its_peers_make_theirs()
any_thread_may_call()
callbacks_that_call_again_keep_one_order()
tags_and_sources_choose_the_message()
the_rarer_calls_work()
a_monitored_barrier_names_who_is_late()
a_group_fails_alone_after_its_new_timeout_or_an_abort()
the_profiler_sees_a_call()
if IS_RECENT:
    pytorch_treats_it_as_one_of_its_own()
dist.destroy_process_group()
assert all("primus" not in one.name for one in threading.enumerate())
if rank == 0:
    print("passed")
