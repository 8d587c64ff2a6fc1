"""Under torchrun: the backend primus against Gloo, call by call and in DDP training.

With the argument `cuda`, our tensors are on the GPU, and Gloo's stay on the CPU.
"""

import sys

import primus_comm
import torch
import torch.distributed as dist
from primus_comm import algorithms
from torch import nn

dist.init_process_group("primus")
gloo = dist.new_group(backend="gloo")
device = torch.device(sys.argv[1] if sys.argv[1:] else "cpu")
rank, size = dist.get_rank(), dist.get_world_size()


def numbers(*shape):
    count = torch.Size(shape).numel()
    return ((torch.arange(count) * 7 + rank * 3) % 11).float().reshape(shape)


def calls(group):
    for op in [dist.ReduceOp.SUM, dist.ReduceOp.PRODUCT, dist.ReduceOp.MAX]:
        dist.all_reduce(tensor := numbers(5, 4).t(), op, group, async_op=True).wait()
        yield tensor
    dist.all_reduce(tensor := numbers(9) > 8, group=group)
    yield tensor
    dist.broadcast(tensor := numbers(7).long(), 1, group)
    yield tensor
    dist.reduce(tensor := numbers(7), 2, group=group)
    yield tensor * (rank == 2)
    dist.all_gather(parts := [torch.empty(4) for _ in range(size)], numbers(4), group)
    yield parts
    dist.all_gather_into_tensor(tensor := torch.empty(4 * size), numbers(4), group)
    yield tensor
    dist.reduce_scatter_tensor(tensor := torch.empty(4), numbers(4 * size), group=group)
    yield tensor
    tensor = torch.empty((rank + 1) * size, 2)
    dist.all_to_all_single(tensor, numbers(6, 2), [rank + 1] * size, [1, 2, 3], group)
    yield tensor
    dist.gather(numbers(4) + 1, parts if rank == 1 else None, 1, group)
    dist.scatter(tensor := torch.empty(4), parts if rank == 1 else None, 1, group)
    yield tensor
    sending = dist.P2POp(dist.isend, numbers(300_000), (rank + 1) % size, group)
    receiving = dist.P2POp(dist.irecv, tensor := torch.empty(300_000), (rank - 1) % size, group)
    for work in dist.batch_isend_irecv([sending, receiving]):
        work.wait()
    yield tensor
    # Messages go on beside the collectives, and each is waited for alone.
    after, before = (rank + 1) % size, (rank - 1) % size
    first, second = (dist.irecv(part, before, group) for part in parts[:2])
    dist.barrier(group)
    sending = dist.isend(numbers(4) + 100, after, group)
    dist.all_gather(gathered := [torch.empty(4) for _ in range(size)], numbers(4), group)
    first.wait()
    dist.barrier(group)
    dist.send(numbers(4) + 200, after, group)
    sending.wait()
    second.wait()
    yield parts[:2], gathered
    dist.all_gather_object(objects := [None] * size, [rank] * (rank + 1), group)
    yield objects
    dist.barrier(group)


def losses(group, device):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(23, 48), nn.Tanh(), nn.Linear(48, 12))
    model = nn.parallel.DistributedDataParallel(model.to(device), process_group=group)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(rank)
    inputs = torch.randn(32, 23).to(device)
    for _ in range(20):
        optimizer.zero_grad()
        (loss := (model(inputs) - inputs[:, :12]).square().mean()).backward()
        optimizer.step()
        yield loss.item()


with device:
    ours = list(calls(None))
torch.testing.assert_close(ours, list(calls(gloo)), rtol=0, atol=0, check_device=False)
pair = dist.new_group([0, 2])
if rank != 1:
    dist.all_reduce(tensor := torch.tensor([rank + 1.0]), dist.ReduceOp.AVG, pair)
    assert tensor.item() == 2

spec = primus_comm.AlgoSpec("ring", "allreduce", size)
plan = primus_comm.register_plan(primus_comm.compile(algorithms.ring_allreduce, spec))
ours, theirs = list(losses(None, device)), list(losses(gloo, "cpu"))
torch.testing.assert_close(ours, theirs, rtol=1e-5 if device.type == "cpu" else 1e-3, atol=0)
assert ours[-1] < 0.8 * ours[0]
assert plan.runs == 20
dist.destroy_process_group()
if rank == 0:
    print("passed")
