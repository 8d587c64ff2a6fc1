"""An algorithm is written as one sequential program over all ranks' chunks.

Each call says which rank does it, and on which block. The signals that make the parallel run equal
the sequential one are worked out from the data.
"""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsIndex

from ._library import COLLECTIVES
from ._schedule import Chunk, Schedule
from .plans import Plan

MOST_BLOCKS = 1024


@dataclass(frozen=True)
class AlgoSpec:
    name: str
    collective: str
    world_size: int
    nranks_per_node: int = 0  # 0: one host. Otherwise ports serve between nodes.
    in_place: bool = True
    chunks: int = 1  # in each rank's share
    instances: int = 1  # copies of the algorithm, each on its own blocks and part of each chunk
    tags: dict[str, int] = field(default_factory=dict)
    min_message_size: int = 0
    max_message_size: int = 2**64 - 1
    protocol: str = ""  # by default LL if the algorithm uses packets, else Simple


class Chunks:
    """A rank's array. One without a `count` grows as it is used."""

    def __init__(self, rank: int, buffer: str, count: int | None = None) -> None:
        self.rank, self.buffer, self.count = rank, buffer, count

    def __getitem__(self, index: SupportsIndex) -> Chunk:
        if int(index) < 0 or (self.count is not None and int(index) >= self.count):
            raise IndexError(f"rank {self.rank} has no chunk {index} in its buffer {self.buffer}")
        return Chunk(self.rank, self.buffer, int(index))


Step = tuple[int, int, list[Chunk], list[Chunk]]


class Rank:
    """`input`, `output`, `scratch` and `packets` give chunks. As an index, it is its `number`."""

    def __init__(self, number: int, sizes: tuple[int, int], steps: list[Step]) -> None:
        self.number, self._steps = number, steps
        self.input, self.output = Chunks(number, "i", sizes[0]), Chunks(number, "o", sizes[1])
        self.scratch, self.packets = Chunks(number, "s"), Chunks(number, "p")

    def __index__(self) -> int:
        return self.number

    def copy(self, source: Chunk, to: Chunk | Sequence[Chunk], block: int = 0) -> None:
        """The source or the targets may be other ranks'."""
        self.reduce([source], to, block)

    def reduce(self, sources: Sequence[Chunk], to: Chunk | Sequence[Chunk], block: int = 0) -> None:
        """With the caller's operator. One source and one target must be this rank's."""
        if not 0 <= int(block) < MOST_BLOCKS:
            raise ValueError(f"a block is from 0 to {MOST_BLOCKS - 1}, not {block}")

        def own_first(chunks: Sequence[Chunk]) -> list[Chunk]:
            return sorted(chunks, key=lambda one: (one.rank != self.number, one.buffer == "p"))

        targets = [to] if isinstance(to, Chunk) else to
        self._steps.append((self.number, int(block), own_first(sources), own_first(targets)))


def write_json(algorithm: Callable[..., None], spec: AlgoSpec, **settings: Any) -> str:
    collective = spec.collective.lower().replace("_", "").replace("-", "")
    if collective not in COLLECTIVES[:-1] or min(spec.world_size, spec.chunks, spec.instances) < 1:
        raise ValueError(f"a spec takes one of {COLLECTIVES[:-1]}, and counts from 1 on")
    whole = spec.chunks * spec.world_size
    sizes = (
        spec.chunks if collective == "allgather" else whole,
        spec.chunks if collective == "reducescatter" else whole,
    )
    steps: list[Step] = []
    algorithm([Rank(number, sizes, steps) for number in range(spec.world_size)], **settings)
    copies = spec.instances
    schedule = Schedule(
        spec.world_size, spec.nranks_per_node, (sizes[0] * copies, sizes[1] * copies), spec.in_place
    )
    # MSCCL++ keeps packets in the scratch, so they go behind the plain chunks.
    plain = max(
        (one.position + 1 for *_, a, b in steps for one in a + b if one.buffer == "s"), default=0
    )

    def placed(chunk: Chunk, copy: int) -> Chunk:
        position = chunk.position + plain * (chunk.buffer == "p")
        return chunk._replace(position=position * copies + copy)

    for rank, block, *operands in steps:
        for copy in range(copies):
            sources, targets = ([placed(one, copy) for one in chunks] for chunks in operands)
            schedule.add(rank, block * copies + copy, sources, targets)
    plan = {
        "name": spec.name,
        "collective": collective,
        "protocol": spec.protocol or ("LL" if schedule.has_packets else "Simple"),
        "inplace": spec.in_place,
        "use_double_scratch_buffer": schedule.has_packets,
        "min_message_size": spec.min_message_size,
        "max_message_size": spec.max_message_size,
        "nranks_per_node": spec.nranks_per_node,
        "tags": spec.tags,
        "gpus": schedule.finish(),
    }
    return json.dumps(plan) + "\n"


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "primuscomm"
    return Path(os.environ.get("PRIMUSCOMM_CACHE_DIR") or usual) / "plans-v1"


def compile(algorithm: Callable[..., None], spec: AlgoSpec, **settings: Any) -> Plan:
    """Calls algorithm(ranks, **settings), and gives a verified plan, or raises CommError.

    The cached file is named by its content, so it can never be stale.
    """
    text = write_json(algorithm, spec, **settings)
    plan = Plan.parse(text)
    plan.path = cache_folder() / f"{plan.id}.json"
    if not plan.path.exists() or plan.path.read_bytes() != text.encode():
        plan.verify()
        plan.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=plan.path.parent) as folder:
            (draft := Path(folder, "plan")).write_text(text)
            draft.replace(plan.path)
    return plan
