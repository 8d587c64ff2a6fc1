"""usage: crash.py STORE RANK HOW. Rank 1 fails with calls pending, while the others wait for it."""

import os
import sys
import time
from datetime import timedelta

import primus_comm  # noqa: F401
import torch
import torch.distributed as dist

store, rank, how = sys.argv[1], int(sys.argv[2]), sys.argv[3]
dist.init_process_group("primus", f"file://{store}", timedelta(hours=1), 3, rank)
aside, data = dist.new_group(), torch.ones(4)
dist.barrier()
try:
    if rank == 0:
        dist.recv(data, 1)
    elif rank == 2:
        dist.recv(data, tag=5)
    else:
        pending = dist.irecv(data, 0), dist.isend(data, 2, aside)
        pending += (dist.all_reduce(torch.ones(4), async_op=True),)
        time.sleep(0.3)
        if how == "killed":
            os.kill(os.getpid(), 9)
        raise SystemExit(3) if how == "exits" else MemoryError("the stage fails")
finally:
    if how == "destroys":
        dist.destroy_process_group()
