"""The torch.distributed backend "primus". A collective has finished when its call returns."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import _create_work_from_future

from .group import Group, unique_id

OPS = {
    dist.ReduceOp.SUM: "sum",
    dist.ReduceOp.PRODUCT: "product",
    dist.ReduceOp.MIN: "min",
    dist.ReduceOp.MAX: "max",
    dist.ReduceOp.AVG: "average",
}


def finished(result: Any = None) -> Any:
    future: Any = torch.futures.Future()
    future.set_result(result)
    return _create_work_from_future(future)


def op_of(options: Any, tensor: Tensor) -> str:
    asked = dist.ReduceOp.SUM if options is None else options.reduceOp.op
    if asked not in OPS:
        raise ValueError(f"the backend primus has no {asked}")
    if tensor.dtype == torch.bool:
        return "min" if OPS[asked] in ("min", "product") else "max"
    return OPS[asked]


def numbers(tensor: Tensor) -> Tensor:
    return tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor


@contextmanager
def dense(tensor: Tensor) -> Iterator[Tensor]:
    """The tensor itself, or a contiguous copy that is written back."""
    if tensor.is_sparse:
        raise ValueError("the backend primus takes no sparse tensors")
    copy = tensor.contiguous()
    yield copy
    if copy is not tensor:
        tensor.detach().copy_(copy)


class Transfer(dist.Work):  # type: ignore[misc]
    def __init__(self, future: Future[None]) -> None:
        super().__init__()
        self._future = future

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._future.result(timeout.total_seconds() if timeout else None)
        return True

    def is_completed(self) -> bool:
        return self._future.done()


def join(store: Any, name: str, rank: int, size: int, timeout: timedelta) -> Group:
    # A store outlives a restart of the job, and this count tells the ids apart.
    key = f"{name}/{store.add(f'{name}/joins/{rank}', 1)}"
    if rank == 0:
        store.set(key, unique_id())
    deadline = time.monotonic() + timeout.total_seconds()
    # A get that waits would hold up the other threads' use of the store.
    while not store.check([key]):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the first rank of {name} has not come in {timeout}")
        time.sleep(0.002)
    return Group.from_id(store.get(key), rank, size, timeout.total_seconds())


class Lane:
    """One rank's messages to another, with a group and a thread of their own."""

    def __init__(self, join_pair: Callable[[], Group]) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._pair = self._thread.submit(join_pair)

    def _carry(self, tensor: Tensor, copy: Tensor) -> None:
        pair = self._pair.result()
        if pair.rank == 0:
            return pair.send(copy, 1)
        pair.recv(copy, 0)
        if copy is not tensor:
            tensor.detach().copy_(copy)
            settle(tensor)
        return None

    def start(self, tensor: Tensor) -> Transfer:
        copy = tensor.contiguous()
        settle(copy)
        return Transfer(self._thread.submit(self._carry, tensor, copy))

    def close(self) -> None:
        self._thread.shutdown()
        if not self._pair.exception():
            self._pair.result().close()


def settle(tensor: Tensor) -> None:
    """Each thread has a stream of its own."""
    if tensor.is_cuda:
        torch.cuda.current_stream(tensor.device).synchronize()


class ProcessGroup(dist.ProcessGroup):  # type: ignore[misc]
    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self.comm = join(store, "primus", rank, size, timeout)
        self._store, self._timeout = store, timeout
        self._lanes: dict[tuple[int, int], Lane] = {}

    def getBackendName(self) -> str:
        return "primus"

    def _get_backend(self, device: torch.device) -> "ProcessGroup":
        """PyTorch asks it what it supports."""
        return self

    supports_coalescing = supports_splitting = False

    @property
    def group_name(self) -> str:
        return str(dist.distributed_c10d._world.pg_names[self])

    def shutdown(self) -> None:
        while self._lanes:
            self._lanes.popitem()[1].close()
        self.comm.close()

    def abort(self) -> None:
        self.comm.abort("its process group was aborted")

    def barrier(self, opts: Any = None) -> Any:
        self.comm.barrier()
        return finished()

    def allreduce(self, tensors: list[Tensor], opts: Any = None) -> Any:
        for tensor in tensors:
            with dense(tensor) as data:
                self.comm.all_reduce(numbers(data), op_of(opts, data))
        return finished(tensors)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Any:
        with dense(tensors[0]) as data:
            self.comm.reduce(numbers(data), opts.rootRank, op_of(opts, data))
        return finished(tensors)

    def broadcast(self, tensors: list[Tensor], opts: Any = None) -> Any:
        with dense(tensors[0]) as data:
            self.comm.broadcast(data, opts.rootRank if opts else 0)
        return finished(tensors)

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Any:
        for output, tensor in zip(outputs, inputs, strict=True):
            with dense(output) as data:
                self.comm.all_gather(data, tensor.contiguous())
        return finished(outputs)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Any:
        return self.all_gather_single_coalesced([output], [tensor])

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Any:
        for output, tensor in zip(outputs, inputs, strict=True):
            with dense(output) as data:
                self.comm.reduce_scatter(
                    numbers(data), numbers(tensor.contiguous()), op_of(opts, data)
                )
        return finished(outputs)

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Any:
        return self.reduce_scatter_single_coalesced([output], [tensor], opts)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Any:
        if len({part.shape for part in inputs[0]}) > 1:
            raise ValueError("with the backend primus, the parts of a reduce_scatter are one size")
        return self.reduce_scatter_single(outputs[0], torch.stack(inputs[0]), opts)

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        output_rows: list[int],
        rows: list[int],
        opts: Any = None,
    ) -> Any:
        with dense(output) as data:
            self.comm.all_to_all(data, tensor.contiguous(), output_rows, rows)
        return finished([output])

    def _trade(self, sends: list[tuple[Tensor, int]], receives: list[tuple[Tensor, int]]) -> Any:
        copies = [(tensor.contiguous(), peer) for tensor, peer in receives]
        self.comm.exchange([(tensor.contiguous(), peer) for tensor, peer in sends], copies)
        for (tensor, _), (copy, _) in zip(receives, copies, strict=True):
            if copy is not tensor:
                tensor.detach().copy_(copy)
        return finished([tensor for tensor, _ in receives])

    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Any:
        return self.alltoall(outputs[0], inputs * self.comm.size)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Any:
        return self._trade(by_rank([inputs]), by_rank([outputs]))

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Any:
        return self._trade([(inputs[0], opts.rootRank)], by_rank(outputs))

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Any:
        return self._trade(by_rank(inputs), [(outputs[0], opts.rootRank)])

    def _lane(self, sender: int, receiver: int, tag: int) -> Lane:
        if tag:
            raise ValueError("the backend primus keeps messages in order, and has no tags")
        if (sender, receiver) not in self._lanes:
            name, side = f"primus/{sender} to {receiver}", int(receiver == self.comm.rank)
            self._lanes[sender, receiver] = Lane(
                lambda: join(self._store, name, side, 2, self._timeout)
            )
        return self._lanes[sender, receiver]

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Any:
        return self._lane(self.comm.rank, peer, tag).start(tensors[0])

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Any:
        return self._lane(peer, self.comm.rank, tag).start(tensors[0])

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Any:
        raise ValueError("with the backend primus, a receive names its source")

    allreduce_coalesced = allreduce
    # The names of earlier PyTorch releases.
    _allgather_base, allgather_into_tensor_coalesced = (
        all_gather_single,
        all_gather_single_coalesced,
    )
    _reduce_scatter_base, reduce_scatter_tensor_coalesced = (
        reduce_scatter_single,
        reduce_scatter_single_coalesced,
    )
    alltoall_base = all_to_all_single


def by_rank(lists: list[list[Tensor]]) -> list[tuple[Tensor, int]]:
    return [(tensor, rank) for tensors in lists for rank, tensor in enumerate(tensors)]


def register() -> None:
    if not hasattr(dist.Backend, "PRIMUS"):
        dist.Backend.register_backend("primus", ProcessGroup, devices=["cpu", "cuda"])
