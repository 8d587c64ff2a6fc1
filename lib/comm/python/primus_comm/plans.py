"""Execution plans, their registry, and the selector."""

import ctypes
import enum
import os
import traceback
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ._arrays import Array, queue, view
from ._library import COLLECTIVES, OPS, TYPES, PlanFacts, PlanRequest, library
from .group import Group, op_number


class Plan:
    """One that comes from Plan.load or Plan.parse has not been verified yet."""

    path: Path | None = None

    def __init__(self, handle: int) -> None:
        self.handle = handle
        facts = PlanFacts.from_address(library.primuscomm_plan_about(handle))
        self.name: str = facts.name.decode(errors="replace")
        self.id: str = facts.id.decode()
        self.collective: str = COLLECTIVES[facts.collective]
        self.world_size: int = facts.ranks
        self.in_place = bool(facts.in_place)
        self._chunks = facts.input_chunks, facts.output_chunks

    def __repr__(self) -> str:
        return f"<Plan {self.name} for {self.collective} on {self.world_size} ranks>"

    @classmethod
    def parse(cls, text: str | bytes) -> "Plan":
        data, handle = text.encode() if isinstance(text, str) else text, ctypes.c_void_p()
        library.primuscomm_plan_parse(data, len(data), ctypes.byref(handle))
        plan = cls(handle.value or 0)
        weakref.finalize(plan, library.primuscomm_plan_free, handle)
        return plan

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Plan":
        plan = cls.parse(Path(path).read_bytes())
        plan.path = Path(path)
        return plan

    @property
    def tags(self) -> dict[str, int]:
        found: dict[str, int] = {}
        value = ctypes.c_uint64()
        while name := library.primuscomm_plan_tag(self.handle, len(found), ctypes.byref(value)):
            found[os.fsdecode(name)] = value.value
        return found

    @property
    def runs(self) -> int:
        """How often it has run in this process."""
        return int(library.primuscomm_plan_runs(self.handle))

    def verify(self) -> list[str]:
        """Raises CommError on a fault, and returns the warnings."""
        findings = ctypes.c_char_p()
        library.primuscomm_plan_verify(self.handle, ctypes.byref(findings))
        return (findings.value or b"").decode().splitlines()

    def draw(self, path: str | os.PathLike[str]) -> None:
        library.primuscomm_plan_draw(self.handle, os.fsencode(path))

    def run(self, group: Group, array: Array, out: Array = None, op: str = "sum") -> None:
        """Runs this plan, whatever the selector would choose."""
        self.verify()
        a, b = view(array), view(array if out is None else out, writes=True)
        if a.dtype != b.dtype or a.bytes * self._chunks[1] != b.bytes * self._chunks[0]:
            raise ValueError(
                "input and output must be of one type, and as {} to {}".format(*self._chunks)
            )
        request = PlanRequest(
            COLLECTIVES.index(self.collective), a.address, b.address, a.bytes, a.type, op_number(op)
        )
        place = queue(a, b)
        request.queue = place and ctypes.cast(place, ctypes.c_void_p)
        library.primuscomm_plan_run(group.handle, self.handle, ctypes.byref(request))


class Request(NamedTuple):
    collective: str
    world_size: int
    n_ranks_per_node: int
    message_size: int  # the input's bytes
    dtype: str
    op: str


class Choice(enum.Enum):
    BUILT_IN = -1
    NO_OPINION = -2
    FAILURE = -3


BUILT_IN = Choice.BUILT_IN
Selector = Callable[[list[Plan], Request], Plan | Choice | None]
Callback = ctypes.CFUNCTYPE(
    ctypes.c_int32,
    ctypes.c_void_p,
    ctypes.POINTER(PlanRequest),
    ctypes.POINTER(ctypes.c_void_p),
    ctypes.c_int32,
    ctypes.c_void_p,
)
registered: dict[int, Plan] = {}
callbacks: list[Any] = []  # another thread may be inside an earlier one


def register_plan(plan: Plan | str | os.PathLike[str], tags: dict[str, int] | None = None) -> Plan:
    """Verifies it, and offers it to every group's collectives. All ranks must register the same."""
    plan = plan if isinstance(plan, Plan) else Plan.load(plan)
    for name, value in (tags or {}).items():
        library.primuscomm_plan_set_tag(plan.handle, name.encode(), value)
    library.primuscomm_register_plan(plan.handle)
    registered[plan.handle] = plan
    return plan


def unregister_plans() -> None:
    library.primuscomm_unregister_plans()
    registered.clear()


def set_selector(selector: Selector | None) -> None:
    """It gets the plans that fit a call, and returns one, BUILT_IN, or None for no opinion."""

    def ask(group: int, asked: Any, handles: Any, count: int, _: int) -> int:
        try:
            plans = [registered.get(handle) or Plan(handle) for handle in handles[:count]]
            call = asked.contents
            request = Request(
                COLLECTIVES[call.collective],
                library.primuscomm_size(group),
                library.primuscomm_ranks_per_node(group),
                call.input_bytes,
                TYPES[call.type],
                OPS[call.op],
            )
            choice = (selector and selector(plans, request)) or Choice.NO_OPINION
            return (
                choice.value
                if isinstance(choice, Choice)
                else [plan.id for plan in plans].index(choice.id)
            )
        except BaseException:
            traceback.print_exc()
            return Choice.FAILURE.value

    callbacks.append(Callback(ask))
    library.primuscomm_set_selector(callbacks[-1] if selector else None, None)
