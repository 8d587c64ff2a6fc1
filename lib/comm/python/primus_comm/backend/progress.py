"""Runs a group's calls one at a time, in the order in which any threads have made them."""

import threading
from collections import deque
from collections.abc import Callable

from torch import Tensor

from .work import Work

Task = Callable[[], None]


class Queued(Work):
    def __init__(self, tensors: list[Tensor], task: Task, progress: "Progress") -> None:
        super().__init__(tensors)
        self._task: Task | None = task
        self._progress = progress

    def run(self) -> None:
        task, self._task = self._task, None
        try:
            if task:
                task()
        except Exception as error:
            self.end(error)
        else:
            self.end()

    def await_end(self, seconds: float | None) -> bool:
        if not self.has_ended:
            self._progress.run_up_to(self)
        return super().await_end(seconds)


class Progress:
    """The thread that holds the turn runs a call and then its callbacks.

    A call that a callback makes runs at once, ahead of the queue. It would also do so if the
    callback were added late and ran in the caller's thread, so all ranks keep the same order."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._changed = threading.Condition(self._mutex)
        self._queue: deque[Queued] = deque()
        self._runner: int | None = None
        self._thread: threading.Thread | None = None
        self._is_closed = False

    def _is_idle(self) -> bool:
        return not self._runner and not self._queue

    def take_turn(self) -> bool:
        """Succeeds only if no call is running or waiting."""
        with self._mutex:
            if self._runner or self._queue or self._is_closed:
                return False
            self._runner = threading.get_ident()
            return True

    def end_turn(self) -> None:
        with self._mutex:
            self._runner = None
            if self._thread:
                self._changed.notify_all()

    def _run_with_turn(self, work: Queued) -> None:
        try:
            work.run()
        finally:
            self.end_turn()

    def submit(self, tensors: list[Tensor], task: Task) -> Work:
        work = Queued(tensors, task, self)
        if self._runner == threading.get_ident():
            work.run()
        else:
            with self._mutex:
                if self._is_closed:
                    raise RuntimeError("the process group has been destroyed or aborted")
                self._queue.append(work)
                self._start()
        return work

    def run_here(self, task: Task) -> None:
        """For a call that needs this thread's stream. It first waits for those before it."""
        work, caller = Queued([], task, self), threading.get_ident()
        if self._runner == caller:
            return task()
        with self._mutex:
            if not self._is_idle():
                self._start()
                self._changed.wait_for(self._is_idle)
            self._runner = caller
        self._run_with_turn(work)
        work.result()

    def run_up_to(self, work: Work) -> None:
        """A callback that waits for a later call would otherwise wait for itself."""
        while self._runner == threading.get_ident() and not work.has_ended and self._queue:
            self._queue.popleft().run()

    def _start(self) -> None:
        if not self._thread:
            self._thread = threading.Thread(target=self._serve, name="primus", daemon=True)
            self._thread.start()
        self._changed.notify_all()

    def _serve(self) -> None:
        while True:
            with self._mutex:
                self._changed.wait_for(
                    lambda: not self._runner and (self._queue or self._is_closed)
                )
                if not self._queue:
                    return
                self._runner, work = threading.get_ident(), self._queue.popleft()
            self._run_with_turn(work)
            del work

    def drain(self, seconds: float) -> bool:
        """Takes no more calls, and tells whether those so far have ended in that time."""
        with self._mutex:
            self._is_closed = True
            if not self._is_idle():
                self._start()
            self._changed.notify_all()
            return self._changed.wait_for(self._is_idle, seconds)

    def close(self) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()
