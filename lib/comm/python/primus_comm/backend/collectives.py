"""PyTorch's collectives, as calls of a Group."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._library import TYPES, library
from ..group import Group, op_number
from .progress import Progress, Task
from .tensors import dense, numbers, write_back
from .work import FINISHED, OnStream, announce, is_profiled

Op = dist.ReduceOp
OPS = {Op.SUM: "sum", Op.PRODUCT: "product", Op.MIN: "min", Op.MAX: "max", Op.AVG: "average"}
OP_NUMBERS = {op: op_number(name) for op, name in OPS.items()}
TYPE_NUMBERS = {getattr(torch, name, None): number for number, name in enumerate(TYPES)}
BITWISE = {Op.BAND: torch.bitwise_and, Op.BOR: torch.bitwise_or, Op.BXOR: torch.bitwise_xor}


class Batch(threading.local):
    """The works of a thread between the start and the end of coalescing."""

    works: list[Any] | None = None


def by_rank(lists: Sequence[Sequence[Tensor]]) -> list[tuple[Tensor, int]]:
    return [(tensor, rank) for tensors in lists for rank, tensor in enumerate(tensors)]


class Reduction:
    """Maps a PyTorch reduce operator to one of the library's, with the steps before and after
    it."""

    def __init__(self, opts: Any) -> None:
        asked = Op.SUM if opts is None else opts.reduceOp.op
        self.name, self.bitwise, self.factor = OPS.get(asked, ""), BITWISE.get(asked), None
        if asked == Op.PREMUL_SUM:
            self.name, self.factor = "sum", opts.reduceOp.__getstate__()[1]
        if not self.name and not self.bitwise:
            raise ValueError(f"the backend primus has no {asked}")

    def name_for(self, tensor: Tensor) -> str:
        if tensor.dtype == torch.bool:
            return "min" if self.name in ("min", "product") else "max"
        return self.name

    def operand(self, tensor: Tensor) -> Tensor:
        return numbers(tensor if self.factor is None else tensor.detach() * self.factor)


class Collectives:
    def start(self, comm: Group) -> None:
        self.comm, comm.blocking = comm, False
        self._progress, self._batch = Progress(), Batch()
        self._stream: Any = None
        self.calls = 0

    def note(self, work: Any) -> Any:
        if self._batch.works is not None:
            self._batch.works.append(work)
        return work

    def _submit(
        self, name: str, opts: Any, outputs: list[Tensor], inputs: list[Tensor], task: Task
    ) -> Any:
        announce(name, inputs)
        self.calls += 1
        is_async = getattr(opts, "asyncOp", True)
        used = outputs or inputs
        if used and used[0].is_cuda:
            return self.note(self._enqueue(is_async, outputs, inputs, task))
        if is_async or not self._progress.take_turn():
            return self.note(self._progress.submit(outputs, task))
        try:
            task()
        finally:
            self._progress.end_turn()
        return FINISHED

    def _enqueue(
        self, is_async: bool, outputs: list[Tensor], inputs: list[Tensor], task: Task
    ) -> Any:
        """An asynchronous call gets the group's own stream, so that the caller's work goes on."""
        device = (outputs or inputs)[0].device
        self._stream = self._stream or torch.cuda.Stream(device, priority=-1)
        stream = caller = torch.cuda.current_stream(device)
        if is_async:
            stream = self._stream
            stream.wait_stream(caller)
            for tensor in outputs + inputs:
                for part in (tensor._indices(), tensor._values()) if tensor.is_sparse else [tensor]:
                    part.record_stream(stream)
        with torch.cuda.stream(stream):
            self._progress.run_here(task)
            return OnStream(outputs, device, self.comm.check)

    def barrier(self, opts: Any = None) -> Any:
        def task() -> None:
            if self._stream:
                torch.cuda.synchronize(self._stream.device)
            self.comm.barrier()

        return self._submit("barrier", opts, [], [], task)

    def _gathered(self, data: Tensor) -> Tensor:
        everyone = data.new_empty((self.comm.size, *data.shape))
        self.comm.all_gather(everyone, data)
        return everyone

    def _reduce(
        self, op: Reduction, output: Tensor | None, tensor: Tensor, root: int | None
    ) -> None:
        """Without a root, all ranks have an output."""
        data = dense(tensor)
        result = data if output is tensor or output is None else dense(output)
        if op.bitwise:
            total = functools.reduce(op.bitwise, self._gathered(data))
            return None if output is None else write_back(output, total)
        operand = op.operand(data)
        target = operand if result is data and op.factor is None else numbers(result)
        if root is None:
            self.comm.all_reduce(operand, op.name_for(data), target)
        else:
            self.comm.reduce(operand, root, op.name_for(data), target)
        return None if output is None else write_back(output, result)

    def _reduce_sparse(self, op: Reduction, tensor: Tensor) -> None:
        if op.name != "sum" or op.factor is not None:
            raise ValueError("sparse tensors can only be summed")
        own = tensor.detach().coalesce()
        counts = self._gathered(torch.tensor([own._nnz()], device=own.device)).flatten().tolist()
        parts = []
        for mine in own._indices().t().contiguous(), own._values().contiguous():
            parts.append(mine.new_empty((sum(counts), *mine.shape[1:])))
            sends = by_rank([[mine] * self.comm.size])
            self.comm.exchange(sends, by_rank([parts[-1].split(counts)]))
        total = torch.sparse_coo_tensor(parts[0].t(), parts[1], own.shape, check_invariants=False)
        with torch.no_grad():
            tensor.copy_(total.coalesce())

    def _reduce_at_once(self, tensors: list[Tensor], opts: Any) -> bool:
        """The commonest call is small and synchronous, and would spend its time in Python."""
        if len(tensors) != 1 or getattr(opts, "asyncOp", True):
            return False
        (tensor,) = tensors
        kind, op = TYPE_NUMBERS.get(tensor.dtype), OP_NUMBERS.get(opts.reduceOp.op)
        is_plain = type(tensor) is Tensor and tensor.is_cpu and tensor.layout is torch.strided
        if (
            kind is None
            or op is None
            or not is_plain
            or not tensor.is_contiguous()
            or not self._progress.take_turn()
        ):
            return False
        try:
            self.calls += 1
            data = tensor.data_ptr()
            library.primuscomm_allreduce(
                self.comm.handle, data, data, tensor.numel(), kind, op, None
            )
        finally:
            self._progress.end_turn()
        return True

    def allreduce(self, tensors: list[Tensor], opts: Any = None) -> Any:
        if not is_profiled() and self._reduce_at_once(tensors, opts):
            return FINISHED
        op = Reduction(opts)

        def task() -> None:
            for tensor in tensors:
                if tensor.is_sparse:
                    self._reduce_sparse(op, tensor)
                else:
                    self._reduce(op, tensor, tensor, None)

        return self._submit("all_reduce", opts, tensors, tensors, task)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Any:
        op, root = Reduction(opts), opts.rootRank
        output = tensors[0] if root == self.comm.rank else None
        return self._submit(
            "reduce", opts, tensors, tensors, lambda: self._reduce(op, output, tensors[0], root)
        )

    def broadcast(self, tensors: list[Tensor], opts: Any = None) -> Any:
        root = opts.rootRank if opts else 0

        def task() -> None:
            self.comm.broadcast(data := dense(tensors[0]), root)
            if root != self.comm.rank:
                write_back(tensors[0], data)

        return self._submit("broadcast", opts, tensors, tensors, task)

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Any:
        pairs = list(zip(outputs, inputs, strict=True))

        def task() -> None:
            for output, tensor in pairs:
                self.comm.all_gather(data := dense(output), dense(tensor))
                write_back(output, data)

        return self._submit("all_gather", opts, outputs, inputs, task)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Any:
        return self.all_gather_single_coalesced([output], [tensor], opts)

    def _reduce_scatter(self, op: Reduction, output: Tensor, tensor: Tensor) -> None:
        whole = dense(tensor)
        if op.bitwise:
            self.comm.all_to_all(
                parts := whole.new_empty((self.comm.size, *output.shape)),
                whole.view(self.comm.size, -1),
            )
            return write_back(output, functools.reduce(op.bitwise, parts))
        self.comm.reduce_scatter(
            numbers(data := dense(output)), op.operand(whole), op.name_for(data)
        )
        return write_back(output, data)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Any:
        op, pairs = Reduction(opts), list(zip(outputs, inputs, strict=True))

        def task() -> None:
            for output, tensor in pairs:
                self._reduce_scatter(op, output, tensor)

        return self._submit("reduce_scatter", opts, outputs, inputs, task)

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Any:
        return self.reduce_scatter_single_coalesced([output], [tensor], opts)

    def _one_for_each_rank(self, *lists: Sequence[Tensor]) -> None:
        for tensors in lists:
            if len(tensors) != self.comm.size:
                raise ValueError(f"a list has {len(tensors)} tensors for {self.comm.size} ranks")

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Any:
        op, (output,), (parts,) = Reduction(opts), outputs, inputs
        self._one_for_each_rank(parts)

        def task() -> None:
            if len({part.numel() for part in parts}) == 1:
                whole = torch.cat([dense(part).detach().view(-1) for part in parts])
                return self._reduce_scatter(op, output, whole)
            for root, part in enumerate(parts):
                self._reduce(op, output if root == self.comm.rank else None, part, root)
            return None

        return self._submit("reduce_scatter", opts, outputs, parts, task)

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        output_rows: list[int],
        rows: list[int],
        opts: Any = None,
    ) -> Any:
        def task() -> None:
            self.comm.all_to_all(data := dense(output), dense(tensor), output_rows, rows)
            write_back(output, data)

        return self._submit("all_to_all", opts, [output], [tensor], task)

    def _exchange(
        self,
        name: str,
        opts: Any,
        sends: list[tuple[Tensor, int]],
        receives: list[tuple[Tensor, int]],
    ) -> Any:
        inputs = list({id(tensor): tensor for tensor, _ in sends}.values())

        def task() -> None:
            sources = {id(tensor): dense(tensor) for tensor in inputs}
            copies = [(dense(tensor), peer) for tensor, peer in receives]
            self.comm.exchange([(sources[id(tensor)], peer) for tensor, peer in sends], copies)
            for (tensor, _), (copy, _) in zip(receives, copies, strict=True):
                write_back(tensor, copy)

        return self._submit(name, opts, [tensor for tensor, _ in receives], inputs, task)

    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Any:
        self._one_for_each_rank(*outputs)
        return self._exchange(
            "all_gather", opts, by_rank([inputs * self.comm.size]), by_rank(outputs)
        )

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Any:
        """`outputs` has a list like `inputs` for each rank."""
        if [len(one) for one in outputs] != [len(inputs)] * self.comm.size:
            raise ValueError(f"the output must be {self.comm.size} lists of {len(inputs)} tensors")
        sends = [(tensor, rank) for rank in range(self.comm.size) for tensor in inputs]
        receives = [(tensor, rank) for rank, tensors in enumerate(outputs) for tensor in tensors]
        return self._exchange("all_gather", opts, sends, receives)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Any:
        self._one_for_each_rank(outputs, inputs)
        return self._exchange("all_to_all", opts, by_rank([inputs]), by_rank([outputs]))

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Any:
        self._one_for_each_rank(*outputs)
        return self._exchange("gather", opts, [(inputs[0], opts.rootRank)], by_rank(outputs))

    def gather_single(self, output: Tensor, tensor: Tensor, opts: Any) -> Any:
        is_root = opts.rootRank == self.comm.rank
        parts = [list(output.detach().view(self.comm.size, -1))] if is_root else []
        return self.gather(parts, [tensor], opts)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Any:
        self._one_for_each_rank(*inputs)
        return self._exchange("scatter", opts, by_rank(inputs), [(outputs[0], opts.rootRank)])

    allreduce_coalesced = allreduce_sparse = allreduce
    # The names of earlier PyTorch releases.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single
