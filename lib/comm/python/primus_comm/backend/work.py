"""The Work objects that the backend's calls return."""

import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import _create_work_from_future

# It guards the moment at which a work ends or gets its future.
ending = threading.Lock()
is_profiled = torch.autograd._profiler_enabled


def finished() -> Any:
    future: Any = torch.futures.Future()
    future.set_result([])
    return _create_work_from_future(future)


# For a synchronous call, whose caller has the tensors already.
FINISHED = finished()


def announce(name: str, tensors: Sequence[Tensor]) -> None:
    """Tells a profiler of the call, under a name like those of Gloo's and NCCL's."""
    if is_profiled():
        with torch._C._profiler._RecordFunctionFast(f"primus:{name}", list(tensors)):
            pass


class Work(dist.Work):  # type: ignore[misc]
    """A call that some thread will end."""

    error: BaseException | None = None
    has_ended = False
    source = -1
    _ended: Any = None
    _future: Any = None

    def __init__(self, tensors: list[Tensor]) -> None:
        super().__init__()
        self.tensors = tensors
        self._running = threading.Lock()
        self._running.acquire()

    def end(self, error: BaseException | None = None) -> None:
        """The callbacks of its future run here."""
        with ending:
            self.error, self.has_ended = error, True
            self._running.release()
        if self._ended:
            self._ended.set_result(None)

    def await_end(self, seconds: float | None) -> bool:
        if not self.has_ended and self._running.acquire(timeout=-1 if seconds is None else seconds):
            self._running.release()
        return self.has_ended

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not self.await_end(timeout.total_seconds() if timeout else None):
            raise RuntimeError(f"the call has not ended in {timeout}, and is timed out")
        self.result()
        return True

    def result(self) -> list[Tensor]:
        if self.error:
            raise self.error
        return self.tensors

    def is_completed(self) -> bool:
        return self.has_ended

    def source_rank(self) -> int:
        return self.source

    _source_rank = source_rank

    def get_future(self) -> Any:
        with ending:
            if self._future is None:
                ended: Any = torch.futures.Future()
                # Only an error that a callback raises is one to PyTorch's C++ code too.
                self._future = ended.then(lambda _: self.result())
                if self.has_ended:
                    ended.set_result(None)
                else:
                    self._ended = ended
        return self._future


class OnStream(dist.Work):  # type: ignore[misc]
    """A call that is in the current stream of a GPU. `check` raises the group's failure."""

    def __init__(
        self, tensors: list[Tensor], device: torch.device, check: Callable[[], None]
    ) -> None:
        super().__init__()
        self._tensors, self._device, self._check = tensors, device, check
        self._event = torch.cuda.current_stream(device).record_event()

    def wait(self, timeout: timedelta | None = None) -> bool:
        """As with NCCL, it is the current stream that waits, and not the host."""
        self._check()
        torch.cuda.current_stream(self._device).wait_event(self._event)
        return True

    def synchronize(self) -> None:
        self.wait()

    block_current_stream = synchronize

    def result(self) -> list[Tensor]:
        return self._tensors

    def is_completed(self) -> bool:
        return bool(self._event.query())

    def get_future(self) -> Any:
        # A future notes the stream that is current when it ends, and its users then wait for that.
        future: Any = torch.futures.Future(devices=[self._device])
        aside = torch.cuda.Stream(self._device)
        with torch.cuda.stream(aside):
            self.wait()
            future.set_result(self._tensors)
        return future


class Several(dist.Work):  # type: ignore[misc]
    def __init__(self, works: list[Any]) -> None:
        super().__init__()
        self._works = works

    def wait(self, timeout: timedelta | None = None) -> bool:
        for work in self._works:
            work.wait(timeout)
        return True

    def result(self) -> list[Tensor]:
        return [tensor for work in self._works for tensor in work.result()]

    def is_completed(self) -> bool:
        return all(work.is_completed() for work in self._works)

    def get_future(self) -> Any:
        futures = [work.get_future() for work in self._works]
        return torch.futures.collect_all(futures).then(lambda _: self.result())
