"""Orders blocks by their data dependencies, and adds only the signals that earlier ones do not
imply."""

from typing import Any, NamedTuple

from ._emit import Agent, Chunk, Json, Tables

__all__ = ["Chunk", "Schedule"]


class Access(NamedTuple):
    agent: Agent
    step: int  # 0 is its start
    known: dict[Agent, int]


class Block:
    def __init__(self) -> None:
        # Each step is its waits, its operations, and then its signals.
        self.steps: list[list[Json]] = [[]]
        self.waits: list[Json] = []
        self.known: dict[Agent, int] = {}


class Schedule:
    def __init__(self, ranks: int, per_node: int, sizes: tuple[int, int], in_place: bool) -> None:
        self.tables = Tables(ranks, per_node)
        self.sizes, self.in_place = sizes, in_place
        self.blocks: dict[Agent, Block] = {}
        self.writers: dict[Chunk, Access] = {}
        self.readers: dict[Chunk, list[Access]] = {}
        self.visits: list[tuple[int, Access]] = []  # to another rank's input or output
        self.has_packets = False

    def _block(self, agent: Agent) -> Block:
        return self.blocks.setdefault(agent, Block())

    def _home(self, chunk: Chunk) -> Chunk:
        """In place, the smaller array is the rank's own part of the larger."""
        if not self.in_place or chunk.buffer not in "io":
            return chunk
        size = self.sizes["io".index(chunk.buffer)]
        return Chunk(
            chunk.rank, "i", chunk.position + (chunk.rank * size if size < max(self.sizes) else 0)
        )

    def _learn(self, agent: Agent, earlier: Access) -> None:
        block = self._block(agent)
        news = {**earlier.known, earlier.agent: earlier.step}
        block.known = block.known | {
            other: max(count, block.known.get(other, -1)) for other, count in news.items()
        }

    def _follow(self, agent: Agent, earlier: Access) -> None:
        if (
            earlier.agent == agent
            or self._block(agent).known.get(earlier.agent, -1) >= earlier.step
        ):
            return
        signal, wait = self.tables.synchronize(earlier.agent, agent)
        self._block(earlier.agent).steps[earlier.step].append(signal)
        self._block(agent).waits.append(wait)
        self._learn(agent, earlier)

    def _end_step(self, agent: Agent, ops: list[Json]) -> Access:
        block = self._block(agent)
        nop = {"name": "nop"}
        block.steps.append([*block.waits, *[nop] * bool(block.waits), *ops, nop])
        block.waits = []
        return Access(agent, len(block.steps) - 1, block.known)

    def add(self, rank: int, block: int, sources: list[Chunk], targets: list[Chunk]) -> None:
        agent = Agent(rank, block)
        ops = self.tables.move(agent, sources, targets)
        reads, writes = [self._home(one) for one in sources], [self._home(one) for one in targets]
        self.has_packets |= any(one.buffer == "p" for one in reads + writes)
        # A packet tells its reader that it has come.
        for chunk in reads:
            if chunk.buffer == "p" and chunk in self.writers:
                self._learn(agent, self.writers[chunk])
        plain = [one for one in reads + writes if one.buffer != "p"]
        earlier = [self.writers[one] for one in plain if one in self.writers]
        earlier += [
            reader for one in writes if one.buffer != "p" for reader in self.readers.get(one, [])
        ]
        for access in sorted(earlier, key=lambda one: -one.step):
            self._follow(agent, access)
        for owner in sorted({one.rank for one in plain} - {rank}):
            if all(other.rank != owner for other in self._block(agent).known):
                self._follow(agent, Access(Agent(owner, block), 0, {}))
        access = self._end_step(agent, ops)
        self.visits += [
            (one.rank, access) for one in plain if one.rank != rank and one.buffer != "s"
        ]
        for chunk in reads:
            self.readers.setdefault(chunk, []).append(access)
        for chunk in writes:
            self.writers[chunk], self.readers[chunk] = access, []

    def finish(self) -> list[dict[str, Any]]:
        """A rank ends only after the last access to its arrays."""
        for owner, access in reversed(self.visits):
            blocks = (block for agent, block in self.blocks.items() if agent.rank == owner)
            if all(block.known.get(access.agent, -1) < access.step for block in blocks):
                self._follow(Agent(owner, access.agent.block), access)
        ops = {
            agent: [op for step in block.steps for op in step] + block.waits
            for agent, block in self.blocks.items()
        }
        return self.tables.gpus(ops, self.sizes)
