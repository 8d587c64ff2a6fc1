"""All that goes through PyTorch's store: joining groups, and a barrier that names who is late."""

import math
import time
from collections.abc import Callable
from typing import Any

from .._library import CommError
from ..group import Group, unique_id

# A rank that has just ended its part counts as dead, and the one that is awaited may still come.
SECONDS_AFTER_A_FAILURE = 2.0


class Rendezvous:
    def __init__(self, store: Any, rank: int, size: int, timeout: float) -> None:
        self._store, self.rank, self.size, self.timeout = store, rank, size, timeout
        # A store outlives a restart of the job, and this count tells the keys apart.
        self._prefix = f"primus/{store.add(f'primus/joins/{rank}', 1)}"
        self._barriers = 0
        if rank == 0:
            self._set("id", unique_id())
        if not self._await("id", timeout, lambda: False):
            raise TimeoutError(f"the first rank of the group has not come in {timeout:g} s")
        self.world = Group.from_id(self._get("id"), rank, size, timeout)

    def _set(self, key: str, value: bytes) -> None:
        self._store.set(f"{self._prefix}/{key}", value)

    def _get(self, key: str) -> bytes:
        return bytes(self._store.get(f"{self._prefix}/{key}"))

    def _await(self, key: str, seconds: float, gives_up: Callable[[], bool]) -> bool:
        """It polls, since a `get` that waits would hold up the other threads' use of the store."""
        began = time.monotonic()
        while not self._store.check([f"{self._prefix}/{key}"]):
            waited = time.monotonic() - began
            if waited > seconds or gives_up():
                return False
            time.sleep(min(0.001 + waited / 20, 0.25))
        return True

    def failure(self) -> CommError | None:
        try:
            self.world.check()
        except CommError as error:
            return error
        return None

    def join_pair(self, peer: int, sends: bool, gives_up: Callable[[], bool]) -> Group | None:
        """The two ranks first agree through the store, because a join cannot be interrupted."""
        name = f"{self.rank} to {peer}" if sends else f"{peer} to {self.rank}"
        failed_at: list[float] = []

        def should_stop() -> bool:
            if failure := self.failure():
                failed_at.append(time.monotonic())
                if failed_at[-1] - failed_at[0] > SECONDS_AFTER_A_FAILURE:
                    raise failure
            return gives_up()

        if sends:
            self._set(f"{name}/id", unique_id())
        if not self._await(f"{name}/taken" if sends else f"{name}/id", math.inf, should_stop):
            return None
        if not sends:
            self._set(f"{name}/taken", b"")
        return Group.from_id(self._get(f"{name}/id"), int(not sends), 2, self.timeout)

    def monitored_barrier(self, seconds: float, names_all: bool) -> None:
        """The messages use Gloo's wording, because callers match on it."""
        self._barriers += 1
        name = f"barrier {self._barriers}"
        if self.rank:
            self._set(f"{name}/{self.rank}", b"")
            came = self._await(f"{name}/verdict", 2 * seconds + 1, lambda: bool(self.failure()))
            verdict = self._get(f"{name}/verdict").decode() if came else "rank 0 does not answer"
            verdict = verdict and (
                f"Rank {self.rank} successfully reached monitoredBarrier, but received errors "
                f"while waiting for send/recv from rank 0: {verdict}"
            )
        else:
            verdict = self._describe_late_ranks(name, seconds, names_all)
            self._set(f"{name}/verdict", verdict.encode())
        if verdict:
            raise RuntimeError(verdict)

    def _describe_late_ranks(self, name: str, seconds: float, names_all: bool) -> str:
        span, deadline = f"{seconds * 1000:.0f} ms", time.monotonic() + seconds
        if not seconds and self.size > 1:
            return f"Rank 0 timed out in monitoredBarrier after {span}"
        late = [
            str(rank)
            for rank in range(1, self.size)
            if not self._await(f"{name}/{rank}", deadline - time.monotonic(), lambda: False)
        ]
        who = f"Ranks {', '.join(late)}" if names_all else f"Rank {''.join(late[:1])}"
        return f"{who} failed to pass monitoredBarrier in {span}" if late else ""
