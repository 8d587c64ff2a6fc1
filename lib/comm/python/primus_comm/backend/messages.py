"""Sends and receives. Each direction between two ranks is a lane, with a group and a thread of its
own, so messages wait neither for collectives nor for each other's peers.

A message is a header and then its bytes. Those of one tag keep their order.
"""

import array
import threading
from collections import deque
from typing import NamedTuple

import torch
from torch import Tensor

from ..group import Group
from .rendezvous import Rendezvous
from .tensors import dense, write_back
from .work import Work

FOREVER = 1e9


class Transfer(Work):
    """`peer` is None for a receive from any source."""

    def __init__(self, owner: "Messages", tensor: Tensor, peer: int | None, tag: int) -> None:
        super().__init__([tensor])
        self.owner, self.peer, self.tag, self.data = owner, peer, tag, dense(tensor)
        stream = torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None
        self._ready = stream.record_event() if stream else None

    def await_stream(self) -> None:
        """A lane has a stream of its own."""
        if self._ready:
            self._ready.synchronize()

    def takes(self, source: int, tag: int) -> bool:
        return self.peer in (None, source) and self.tag == tag

    def fill(self, source: int, early: Tensor | None) -> None:
        """Ends a receive, whose bytes are in place unless they came `early`."""
        self.source, own = source, self.data.nbytes
        if early is not None and len(early) != own:
            text = f"rank {source} has sent {len(early)} bytes, and the tensor has {own}"
            return self.end(RuntimeError(text))
        if early is not None and own:
            write_back(self.data.view(-1).view(torch.uint8), early)
        write_back(self.tensors[0], self.data)
        if self.data.is_cuda:
            torch.cuda.current_stream(self.data.device).synchronize()
        return self.end()

    def await_end(self, seconds: float | None) -> bool:
        if super().await_end(self.owner.rendezvous.timeout if seconds is None else seconds):
            return True
        return seconds is None and (self.owner.withdraw(self) or super().await_end(None))


class Early(NamedTuple):
    """A message that had to be taken before its receive, since a later one was wanted."""

    source: int
    tag: int
    data: Tensor


class Lane:
    pair: Group | None = None
    error: Exception | None = None

    def __init__(self) -> None:
        self.sends: deque[Transfer] = deque()
        self.thread: threading.Thread


class Messages:
    def __init__(self, rendezvous: Rendezvous) -> None:
        self.rendezvous = rendezvous
        self._changed = threading.Condition()
        self._lanes: dict[tuple[int, bool], Lane] = {}  # by the peer, and whether it sends
        self._receives: list[Transfer] = []
        self._early: list[Early] = []
        self._closed: Exception | None = None

    def _lane(self, peer: int, sends: bool) -> Lane:
        if self._closed:
            raise RuntimeError("the process group has been destroyed or aborted")
        if not 0 <= peer < self.rendezvous.size:
            raise ValueError(f"a group of {self.rendezvous.size} has no rank {peer}")
        if (peer, sends) not in self._lanes:
            lane = self._lanes[peer, sends] = Lane()
            lane.thread = threading.Thread(
                target=self._serve, name="primus lane", args=(lane, peer, sends), daemon=True
            )
            lane.thread.start()
        self._changed.notify_all()
        return self._lanes[peer, sends]

    def send(self, tensor: Tensor, peer: int, tag: int) -> Work:
        work = Transfer(self, tensor, peer, tag)
        with self._changed:
            lane = self._lane(peer, True)
            if lane.error:
                raise lane.error
            lane.sends.append(work)
        return work

    def _sources(self, peer: int | None) -> list[int]:
        others = [one for one in range(self.rendezvous.size) if one != self.rendezvous.rank]
        return others if peer is None else [peer]

    def _fatal_error(self, work: Transfer) -> Exception | None:
        """A receive from any source outlasts a rank that has left, but not one that has failed."""
        lanes = [self._lanes[source, False] for source in self._sources(work.peer)]
        errors = [lane.error for lane in lanes if lane.error]
        return (
            errors[0]
            if errors and (len(errors) == len(lanes) or self.rendezvous.failure())
            else None
        )

    def receive(self, tensor: Tensor, peer: int | None, tag: int) -> Work:
        work = Transfer(self, tensor, peer, tag)
        with self._changed:
            for source in self._sources(peer):
                self._lane(source, False)
            places = (at for at, one in enumerate(self._early) if work.takes(one.source, one.tag))
            if (place := next(places, None)) is None:
                if error := self._fatal_error(work):
                    raise error
                self._receives.append(work)
                return work
            early = self._early.pop(place)
        work.fill(early.source, early.data)
        return work

    def withdraw(self, work: Transfer) -> bool:
        """Fails a transfer whose time is up, unless its bytes are already on their way."""
        with self._changed:
            lane = self._lanes.get((work.peer or 0, True))
            if work in self._receives:
                self._receives.remove(work)
            elif lane and not lane.pair and work in lane.sends:
                lane.sends.remove(work)
            else:
                return False
        who = "any rank" if work.peer is None else f"rank {work.peer}"
        work.end(RuntimeError(f"waited {self.rendezvous.timeout:g} s for {who}, and timed out"))
        return True

    def _serve(self, lane: Lane, peer: int, sends: bool) -> None:
        try:
            pair = lane.pair = self.rendezvous.join_pair(peer, sends, lambda: bool(self._closed))
            while pair and (
                self._send_next(lane, pair) if sends else self._receive_next(pair, peer)
            ):
                pass
        except Exception as error:
            lane.error = error
        with self._changed:
            lane.error = self._closed or lane.error
            failed = [*lane.sends, *filter(self._fatal_error, self._receives)]
            self._receives = [work for work in self._receives if work not in failed]
            lane.sends.clear()
            self._changed.notify_all()
        for work in failed:
            work.end(lane.error)

    def _send_next(self, lane: Lane, pair: Group) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: lane.sends or self._closed)
            if self._closed:
                return False
            work = lane.sends[0]
        work.await_stream()
        pair.set_timeout(self.rendezvous.timeout)
        pair.send(array.array("q", [work.tag, work.data.nbytes]), 1)
        pair.send(work.data, 1)
        with self._changed:
            lane.sends.popleft()
            self._changed.notify_all()
        work.end()
        return True

    def _await_interest(self, source: int) -> Transfer | None:
        """Waits until some receive could match this rank's next message. Returns None once the lane
        is closed."""

        def first() -> Transfer | None:
            return next((one for one in self._receives if one.peer in (None, source)), None)

        self._changed.wait_for(lambda: self._closed or first())
        return None if self._closed else first()

    def _claim(self, source: int, tag: int) -> Transfer | None:
        work = next((one for one in self._receives if one.takes(source, tag)), None)
        if work:
            self._receives.remove(work)
        return work

    def _receive_next(self, pair: Group, source: int) -> bool:
        header = array.array("q", [0, 0])
        with self._changed:
            if not self._await_interest(source):
                return False
        pair.set_timeout(FOREVER)  # each receive has a time limit of its own
        pair.recv(header, 0)
        pair.set_timeout(self.rendezvous.timeout)
        tag, size = header
        with self._changed:
            if not (waiting := self._await_interest(source)):
                return False
            work = self._claim(source, tag)
        fits = work and work.data.nbytes == size
        early = None if fits else torch.empty(size, dtype=torch.uint8, device=waiting.data.device)
        try:
            (work or waiting).await_stream()
            pair.recv(work.data if work and fits else early, 0)
        except Exception as error:
            if work:
                work.end(error)
            raise
        with self._changed:
            work = work or self._claim(source, tag)
            if not work and early is not None:
                self._early.append(Early(source, tag, early))
        if work:
            work.await_stream()
            work.fill(source, early)
        return True

    def close(self, seconds: float, reason: str) -> None:
        """Pending sends get a limited time to finish. Pending receives fail at once, because nobody
        can use their data any more."""
        with self._changed:
            lanes = list(self._lanes.values())
            self._changed.wait_for(lambda: not any(lane.sends for lane in lanes), seconds)
            self._closed = RuntimeError(reason)
            self._changed.notify_all()
        for lane in lanes:
            lane.thread.join(0.02)
            if lane.pair and (lane.thread.is_alive() or not seconds):
                lane.pair.abort(reason)
        for lane in lanes:
            lane.thread.join()
            if lane.pair:
                lane.pair.close()
