"""MSCCL++'s operations, and the tables that their ids point into."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

Json = dict[str, Any]


class Chunk(NamedTuple):
    rank: int
    buffer: str  # i, o, s, or p for packets
    position: int


class Agent(NamedTuple):
    rank: int
    block: int


# Sources, then targets: l is local and r remote, in capitals for packets.
OPERATIONS = {
    "copy": "l>l",
    "put": "l>r+",
    "get": "r>l",
    "re": "l+>l",
    "res": "l+>lr+",
    "rre": "lr+>l",
    "rres": "lr+>lr+",
    "cpkt": "l>L",
    "upkt": "L>l",
    "ppkt": "l>R+",
    "rppkt": "L>R+",
    "repkt": "lL+>l",
    "respkt": "lL+>lR+",
    "recpkt": "lL+>lL",
    "recspkt": "lL+>lLR+",
}


RULE = (
    "one side of a copy is its own; a reduction has one target of its own, and adds to one chunk "
    "of its own either more of its own, or other ranks', or its packets"
)


def spell(chunks: list[Chunk]) -> str:
    names = {"i": "input", "o": "output", "s": "scratch", "p": "packets"}
    return ", ".join(f"rank {one.rank}'s {names[one.buffer]}" for one in chunks)


def number_of(table: dict[Any, int], key: Hashable) -> int:
    return table.setdefault(key, len(table))


class Tables:
    """Each numbers its keys in the order of their first use."""

    def __init__(self, ranks: int, per_node: int) -> None:
        self.ranks, self.per_node = ranks, per_node or ranks
        self.tables: defaultdict[tuple[Any, ...], dict[Any, int]] = defaultdict(dict)
        self.scratch = 0

    def _kind(self, rank: int, other: int) -> str:
        return "memory" if rank // self.per_node == other // self.per_node else "port"

    def _channel(self, own: Agent, other: Agent) -> int:
        """Both ranks add a pair's channel at once, so their k-th ones belong together."""
        kind = self._kind(own.rank, other.rank)
        number_of(self.tables["channels", other.rank, kind], (own, other))
        number = number_of(self.tables["channels", own.rank, kind], (other, own))
        return number_of(self.tables["channel ids", own, kind], number)

    def synchronize(self, sender: Agent, receiver: Agent) -> tuple[Json, Json]:
        if sender.rank == receiver.rank:
            ids = [number_of(self.tables["semaphores", sender.rank], (sender, receiver))]
            return {"name": "sem_release", "semaphore_ids": ids}, {
                "name": "sem_acquire",
                "semaphore_ids": ids,
            }
        kind = self._kind(sender.rank, receiver.rank)
        return (
            {
                "name": "signal",
                "channel_type": kind,
                "channel_ids": [self._channel(sender, receiver)],
            },
            {
                "name": "wait",
                "channel_type": kind,
                "channel_ids": [self._channel(receiver, sender)],
            },
        )

    def _operand(self, agent: Agent, chunk: Chunk, kind: str) -> Json:
        buffer = "s" if chunk.buffer == "p" else chunk.buffer
        self.scratch = max(self.scratch, chunk.position + 1 if buffer == "s" else 0)
        if chunk.rank == agent.rank:
            return {"type": buffer, "index": chunk.position, "size": 1}
        number = number_of(self.tables["remotes", agent.rank], (chunk.rank, buffer))
        return {
            "buffer_id": number_of(self.tables["remote ids", agent, kind], number),
            "index": chunk.position,
            "size": 1,
        }

    def move(self, agent: Agent, sources: list[Chunk], targets: list[Chunk]) -> list[Json]:
        def form(chunks: list[Chunk]) -> str:
            return "".join(
                "lrLR"[(one.rank != agent.rank) + 2 * (one.buffer == "p")] for one in chunks
            )

        shape = f"{form(sources)}>{form(targets)}"
        name = next(
            (name for name, pattern in OPERATIONS.items() if re.fullmatch(pattern, shape)), None
        )
        by_port = any(self._kind(agent.rank, one.rank) == "port" for one in sources + targets)
        if not name or (by_port and name not in ("put", "rppkt")):
            raise ValueError(
                f"rank {agent.rank} has no operation from {spell(sources)} to {spell(targets)}; "
                + ("to another node it can only copy its own chunks" if by_port else RULE)
            )
        if by_port and len(targets) > 1:
            return [op for target in targets for op in self.move(agent, sources, [target])]
        kind = "port" if by_port else "memory"
        sources = sources * len(targets) if name in ("put", "ppkt") else sources
        op: Json = {"name": name, "channel_type": kind if "r" in shape.lower() else "none"}
        for key, chunks in [("src_buff", sources), ("dst_buff", targets)]:
            op[key] = [self._operand(agent, one, kind) for one in chunks]
        if not by_port:
            return [op]
        op["channel_ids"] = [self._channel(agent, Agent(targets[0].rank, agent.block))]
        return [op, {"name": "flush", "channel_type": kind, "channel_ids": op["channel_ids"]}]

    def _lists(self, table: str, agent: Agent, kind_key: str, list_key: str) -> list[Json]:
        lists = {kind: list(self.tables[table, agent, kind]) for kind in ("memory", "port")}
        return [{kind_key: kind, list_key: ids} for kind, ids in lists.items() if ids]

    def _gpu(self, rank: int, ops: dict[Agent, list[Json]]) -> Json:
        agents = [
            Agent(rank, block)
            for block in range(1 + max((one.block for one in ops if one.rank == rank), default=0))
        ]
        peers = {
            kind: [other.rank for other, _ in self.tables["channels", rank, kind]]
            for kind in ("memory", "port")
        }
        return {
            "channels": [
                {"channel_type": kind, "connected_to": ranks}
                for kind, ranks in peers.items()
                if ranks
            ],
            "remote_buffers": [
                {"rank": other, "type": buffer, "access_channel_types": [self._kind(rank, other)]}
                for other, buffer in self.tables["remotes", rank]
            ],
            "semaphores": [{"init_value": 0} for _ in self.tables["semaphores", rank]],
            "threadblocks": [
                {
                    "id": agent.block,
                    "ops": ops.get(agent, []),
                    "channels": self._lists("channel ids", agent, "channel_type", "channel_ids"),
                    "remote_buffer_refs": self._lists(
                        "remote ids", agent, "access_channel_type", "remote_buffer_ids"
                    ),
                }
                for agent in agents
            ],
        }

    def gpus(self, ops: dict[Agent, list[Json]], sizes: tuple[int, int]) -> list[Json]:
        counts = {
            "input_chunks": sizes[0],
            "output_chunks": sizes[1],
            "scratch_chunks": self.scratch,
        }
        return [{"id": rank, **counts, **self._gpu(rank, ops)} for rank in range(self.ranks)]
