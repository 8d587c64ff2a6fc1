"""Which stream a call runs on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from .utils import EventHandle, EventOverlap


def tensors_in(things: Iterable[Any]) -> Iterator[Tensor]:
    for thing in things:
        if isinstance(thing, Tensor):
            yield thing
        elif isinstance(thing, tuple | list):
            yield from tensors_in(thing)
        elif hasattr(thing, "layout") or hasattr(thing, "routing"):
            yield from tensors_in(vars(thing).values())


class Streams:
    _comm_stream: Any = None

    def get_comm_stream(self) -> Any:
        self._comm_stream = self._comm_stream or torch.cuda.Stream(priority=-1)
        return self._comm_stream

    @contextmanager
    def _call(
        self, on_gpu: bool, async_finish: bool, previous_event: EventOverlap | None, *used: Any
    ) -> Iterator[tuple[EventOverlap, list[Any]]]:
        """Gives the call's event, and a list for its results.

        With `async_finish` the call runs on the communication stream, after `previous_event` or
        else after the current stream's work. Nothing waits for it until its event is waited for.
        """
        event, tensors = EventOverlap(), list(used)
        caller = torch.cuda.current_stream() if on_gpu else None
        stream = self.get_comm_stream() if on_gpu and async_finish else caller
        if stream is not caller and (previous_event is None or previous_event.event is None):
            previous_event = EventOverlap(EventHandle())
        with torch.cuda.stream(stream) if stream is not caller else nullcontext():
            if previous_event is not None:
                previous_event.current_stream_wait()
            yield event, tensors
            event.event = EventHandle()
        # The allocator must not hand these out again while either stream may use them.
        for tensor in tensors_in(tensors) if stream is not caller else []:
            tensor.record_stream(stream)
            tensor.record_stream(caller)
