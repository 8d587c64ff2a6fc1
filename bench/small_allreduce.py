"""Under torchrun: a 4 KiB allreduce on a GPU, ours beside NCCL's where that can share the GPU."""

import os
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from primus_comm import Group

CALLS = 200


def microseconds(call: Callable[[], object]) -> float:
    call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / CALLS * 1e6


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
data = torch.zeros(1024, device="cuda")
with Group.from_env() as group:
    group.blocking = False
    ours = microseconds(lambda: group.all_reduce(data))
    group.wait(data)
    dist.init_process_group("nccl")
    try:
        peer = f"{microseconds(lambda: dist.all_reduce(data)) / ours:.2f} times as long"
    except RuntimeError as error:
        peer = f"skipped: {str(error).splitlines()[-1]}"
    if group.rank == 0:
        print(f"allreduce of 4 KiB: {ours:.1f} us; NCCL: {peer}")
