"""The torch.distributed backend "primus"."""

import atexit
import os
import sys
import threading
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import Backend as TorchBackend

from .collectives import Collectives
from .messages import Messages
from .rendezvous import Rendezvous
from .work import Several, announce

DEVICES = ["cpu", "cuda"]
# How long a process that ends without an exception waits for calls that nobody has waited for.
SECONDS_AT_EXIT = 5.0

open_groups: set["Calls"] = set()
# A forked child, such as a data loader's, is no rank.
os.register_at_fork(after_in_child=open_groups.clear)


class Calls(Collectives):
    """The methods that Backend and ProcessGroup share."""

    def open(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        self._rendezvous = Rendezvous(store, rank, size, timeout.total_seconds())
        self.start(self._rendezvous.world)
        self._messages = Messages(self._rendezvous)
        self._closing = threading.Lock()
        open_groups.add(self)

    def getBackendName(self) -> str:
        return "primus"

    def _get_sequence_number_for_group(self) -> int:
        return self.calls

    def _set_sequence_number_for_group(self) -> None:
        """All ranks count from 0."""

    def set_timeout(self, timeout: timedelta) -> None:
        self._rendezvous.timeout = timeout.total_seconds()
        self.comm.set_timeout(timeout.total_seconds())

    def close(self, seconds: float, reason: str) -> None:
        """Waits a limited time for pending calls, and then fails the rest with `reason`."""
        with self._closing:
            if self not in open_groups:
                return
            if not self._progress.drain(seconds) or not seconds:
                self.comm.abort(reason)
            self._messages.close(seconds, reason)
            self._progress.close()
            self.comm.close()
            open_groups.discard(self)

    def shutdown(self) -> None:
        # A `finally` or an `except` that destroys the group must not wait for its peers.
        error = sys.exc_info()[1]
        is_failing = error and not (isinstance(error, SystemExit) and not error.code)
        reason = repr(error) if is_failing else "its process group was destroyed"
        self.close(0 if is_failing else self._rendezvous.timeout, reason)

    def abort(self) -> None:
        self.close(0, "its process group was aborted")

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Any:
        announce("send", tensors)
        return self.note(self._messages.send(tensors[0], peer, tag))

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Any:
        announce("recv", tensors)
        return self.note(self._messages.receive(tensors[0], peer, tag))

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Any:
        announce("recvAnySource", tensors)
        return self.note(self._messages.receive(tensors[0], None, tag))

    def start_coalescing(self, device: Any = None) -> None:
        self._batch.works = []

    def end_coalescing(self, device: Any = None) -> Any:
        works, self._batch.works = self._batch.works, None
        return Several(works or [])


class Backend(Calls, TorchBackend):  # type: ignore[misc]
    """PyTorch's own group holds it, so calls go through the dispatcher as Gloo's do."""

    supports_splitting = True

    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        TorchBackend.__init__(self, rank, size)
        self.open(store, rank, size, timeout)

    @property
    def options(self) -> Any:
        return TorchBackend.Options("primus", timedelta(seconds=self._rendezvous.timeout))

    def split(self, store: Any, ranks: list[int], options: Any) -> "Backend | None":
        if self.comm.rank not in ranks:
            return None
        own = dist.PrefixStore(f"{ranks}", store)
        return Backend(own, ranks.index(self.comm.rank), len(ranks), options._timeout)

    def eager_connect_single_device(self, device: torch.device) -> None:
        """A GPU's windows are made by its first call."""

    def perform_nocolor_split(self, device: torch.device) -> None:
        """Only the members of a new group take part in its rendezvous."""

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool = False) -> None:
        self._rendezvous.monitored_barrier(opts.timeout.total_seconds(), wait_all_ranks)


class ProcessGroup(Calls, dist.ProcessGroup):  # type: ignore[misc]
    """For a PyTorch in which only a whole group can be written in Python."""

    supports_coalescing = supports_splitting = False

    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        dist.ProcessGroup.__init__(self, rank, size)
        self.open(store, rank, size, timeout)

    def _get_backend(self, device: torch.device) -> "ProcessGroup":
        """PyTorch asks it what it supports."""
        return self

    @property
    def _device_types(self) -> list[torch.device]:
        return list(map(torch.device, DEVICES))

    def _set_group_name(self, name: str) -> None:
        """PyTorch would keep it in the group's backends, and this has none."""
        self._name = name

    @property
    def group_name(self) -> str:
        return self._name

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool = False) -> None:
        self._rendezvous.monitored_barrier(timeout.total_seconds(), wait_all_ranks)

    _set_default_timeout = Calls.set_timeout
    _start_coalescing, _end_coalescing = Calls.start_coalescing, Calls.end_coalescing


class NamedGroup(dist.ProcessGroup):  # type: ignore[misc]
    """PyTorch's own group, which would call any backend that it does not know "custom"."""

    def __init__(self, store: Any, backend: Backend) -> None:
        super().__init__(store, backend.rank(), backend.size())
        self._set_default_backend(self.BackendType.CUSTOM)
        for device in DEVICES:
            self._register_backend(torch.device(device), self.BackendType.CUSTOM, backend)

    def getBackendName(self) -> str:
        return "primus"


def create(store: Any, rank: int, size: int, timeout: timedelta) -> Any:
    """A group that is returned replaces PyTorch's, which must not happen beside other backends.
    Only the caller knows of those. If it does not tell, the name stays "custom"."""
    backend, caller = Backend(store, rank, size, timeout), sys._getframe(1).f_locals
    if caller.get("backend") != "primus" or "device_id" not in caller:
        return backend
    group = NamedGroup(store, backend)
    group.bound_device_id = caller["device_id"]
    return group


def takes_python_backends() -> bool:
    try:
        TorchBackend(0, 1)
    except TypeError:
        return False
    return True


@atexit.register
def close_all() -> None:
    """No thread may be inside the library, or hold a tensor, while the interpreter ends."""
    error = getattr(sys, "last_value", None)
    seconds, reason = (0.0, repr(error)) if error else (SECONDS_AT_EXIT, "its process has ended")
    for group in list(open_groups):
        group.close(seconds, reason)


def register() -> None:
    if not hasattr(dist.Backend, "PRIMUS"):
        kind = create if takes_python_backends() else ProcessGroup
        dist.Backend.register_backend("primus", kind, devices=DEVICES)
