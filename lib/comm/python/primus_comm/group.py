"""Groups of ranks, and their collectives."""

import ctypes
from collections.abc import Sequence
from typing import Any

from ._arrays import Array, View, queue, view
from ._library import ENQUEUED, OPS, JoinOptions, Transfer, library

ID_BYTES = 128
CALLS = {
    blocking: {name: getattr(library, f"primuscomm_{prefix}{name}") for name in ENQUEUED}
    for blocking, prefix in [(True, ""), (False, "enqueue_")]
}


def unique_id() -> bytes:
    """Rank 0 makes it, and passes it to the others for one Group.from_id."""
    made = ctypes.create_string_buffer(ID_BYTES)
    library.primuscomm_id_create(made)
    return made.raw


def op_number(op: str) -> int:
    name = {"prod": "product", "avg": "average"}.get(op.lower(), op.lower())
    if name not in OPS:
        raise ValueError(f"{op!r} is none of {', '.join(OPS)}")
    return OPS.index(name)


def view_pair(
    source: Array, target: Array, source_parts: int = 1, target_parts: int = 1
) -> tuple[View, View]:
    given = view(source, writes=source is target)
    result = given if source is target else view(target, writes=True)
    if given.dtype != result.dtype or given.bytes * target_parts != result.bytes * source_parts:
        raise ValueError(
            f"an input of {given.elements} {given.dtype} does not fit an output of "
            f"{result.elements} {result.dtype}; they must be as {source_parts} to {target_parts}"
        )
    return given, result


class Group:
    """Every rank makes the same calls in the same order, one thread at a time.

    A call has finished when it returns, on a GPU too. With `blocking` set to False, a call on a GPU
    only goes into the current stream, and can be captured. After a CommError, all later calls fail.
    Only close() leaves the group, and not garbage collection: a rank that is unwinding from an
    error must count as dead.
    """

    blocking = True

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._handle = handle
        self.deferred: dict[str, Any] = {}  # the arrays of calls that have only sent
        self.rank: int = library.primuscomm_rank(handle)
        self.size: int = library.primuscomm_size(handle)
        self.hosts: list[int] = [
            library.primuscomm_host_number(handle, rank) for rank in range(self.size)
        ]

    @classmethod
    def _join(cls, options: Any) -> "Group":
        handle = ctypes.c_void_p()
        library.primuscomm_join(ctypes.byref(options), ctypes.byref(handle))
        return cls(handle)

    @classmethod
    def from_env(cls, timeout: float = 0) -> "Group":
        """The ranks that torchrun, srun or mpirun has started."""
        return cls._join(JoinOptions(timeout=timeout))

    @classmethod
    def from_id(cls, id: bytes, rank: int, size: int, timeout: float = 0) -> "Group":
        if len(id) != ID_BYTES:
            raise ValueError("the id does not come from unique_id()")
        return cls._join(JoinOptions(id, rank, size, timeout))

    @classmethod
    def from_torch(cls, group: Any = None, timeout: float = 0) -> "Group":
        """The ranks of a torch.distributed group, by default the whole world."""
        import torch.distributed as dist

        group = group or dist.group.WORLD
        ids = [unique_id() if group.rank() == 0 else b""]
        dist.broadcast_object_list(ids, dist.get_global_rank(group, 0), group)
        return cls.from_id(ids[0], group.rank(), group.size(), timeout)

    @property
    def handle(self) -> ctypes.c_void_p:
        """The primuscomm_group, for C code."""
        if not self._handle:
            raise ValueError("the group is closed")
        return self._handle

    def close(self) -> None:
        library.primuscomm_leave(self._handle)
        self._handle = ctypes.c_void_p()

    def __enter__(self) -> "Group":
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        if error and self._handle and not (isinstance(error, SystemExit) and not error.code):
            self.abort(repr(error))
        self.close()

    def abort(self, reason: str) -> None:
        library.primuscomm_abort(self.handle, reason.encode(errors="replace"))

    def check(self) -> None:
        """Raises the failure that this rank knows of. Any thread may call it."""
        library.primuscomm_health(self.handle)

    def set_timeout(self, seconds: float) -> None:
        library.primuscomm_set_timeout(self.handle, seconds)

    def split(self, color: int, key: int = 0) -> "Group | None":
        part = ctypes.c_void_p()
        library.primuscomm_split(self.handle, color, key, ctypes.byref(part))
        return Group(part) if part else None

    def transport(self, rank: int) -> str:
        return str(library.primuscomm_transport(self.handle, rank).decode())

    def wait(self, array: Array) -> None:
        """Waits for the current stream of the array's GPU, and raises if a call has failed."""
        library.primuscomm_wait(self.handle, queue(view(array)))

    def set_max_blocks(self, blocks: int) -> None:
        """Later kernels take at most so many SMs; 0 is the default."""
        library.primuscomm_set_max_blocks(self.handle, blocks)

    def barrier(self) -> None:
        library.primuscomm_barrier(self.handle)

    def all_reduce(self, array: Array, op: str = "sum", out: Array = None) -> None:
        """In place, unless there is `out`."""
        a, b = view_pair(array, array if out is None else out)
        CALLS[self.blocking]["allreduce"](
            self.handle, a.address, b.address, a.elements, a.type, op_number(op), queue(a, b)
        )

    def reduce(self, array: Array, root: int, op: str = "sum", out: Array = None) -> None:
        a, b = view_pair(array, array if out is None else out)
        CALLS[self.blocking]["reduce"](
            self.handle, a.address, b.address, a.elements, a.type, op_number(op), root, queue(a, b)
        )

    def reduce_scatter(self, out: Array, array: Array, op: str = "sum") -> None:
        a, b = view_pair(array, out, source_parts=self.size)
        CALLS[self.blocking]["reduce_scatter"](
            self.handle, a.address, b.address, b.elements, a.type, op_number(op), queue(a, b)
        )

    def all_gather(self, out: Array, array: Array) -> None:
        a, b = view_pair(array, out, target_parts=self.size)
        CALLS[self.blocking]["allgather"](self.handle, a.address, b.address, a.bytes, queue(a, b))

    def broadcast(self, array: Array, root: int) -> None:
        a = view(array, writes=True)
        CALLS[self.blocking]["broadcast"](
            self.handle, a.address, a.address, a.bytes, root, queue(a)
        )

    def _part_bytes(self, array: Array, seen: View, rows: Sequence[int] | None) -> Any:
        rows = rows or [len(array) // self.size] * self.size
        if len(rows) != self.size or sum(rows) != len(array) or min(rows) < 0:
            raise ValueError(f"{list(rows)} does not cut {len(array)} rows for {self.size} ranks")
        return (ctypes.c_size_t * self.size)(
            *(count and count * seen.bytes // len(array) for count in rows)
        )

    def all_to_all(
        self,
        out: Array,
        array: Array,
        out_rows: Sequence[int] | None = None,
        rows: Sequence[int] | None = None,
    ) -> None:
        """The first dimension is cut into `rows` for each rank, or else evenly."""
        a, b = view(array), view(out, writes=True)
        if a.dtype != b.dtype:
            raise ValueError(f"the input is {a.dtype}, and the output {b.dtype}")
        sent, received = self._part_bytes(array, a, rows), self._part_bytes(out, b, out_rows)
        if not rows and not out_rows and a.bytes == b.bytes:
            CALLS[self.blocking]["alltoall"](
                self.handle, a.address, b.address, sent[0], queue(a, b)
            )
        else:
            CALLS[self.blocking]["alltoallv"](
                self.handle, a.address, sent, b.address, received, queue(a, b)
            )

    def exchange(
        self, sends: Sequence[tuple[Array, int]] = (), receives: Sequence[tuple[Array, int]] = ()
    ) -> None:
        """Each is an array and a peer. They all go side by side."""
        parts = [(view(array, writes=True), peer, False) for array, peer in receives]
        parts += [(view(array), peer, True) for array, peer in sends]
        transfers = (Transfer * len(parts))(
            *((one.address, one.bytes, peer, out) for one, peer, out in parts)
        )
        CALLS[self.blocking]["exchange"](
            self.handle, transfers, len(parts), queue(*(one for one, _, _ in parts))
        )

    def send(self, array: Array, peer: int) -> None:
        self.exchange(sends=[(array, peer)])

    def recv(self, array: Array, peer: int) -> None:
        self.exchange(receives=[(array, peer)])
