"""The shipped algorithms. Each takes a spec with one chunk for each rank, in place or not.

python -m primus_comm.algorithms NAME RANKS prints one as a plan.
"""

import argparse

from .dsl import AlgoSpec, Rank, write_json


def others(ranks: list[Rank], rank: Rank) -> list[Rank]:
    """Each rank starts with a different peer, so that no peer gets all the traffic at once."""
    return ranks[rank.number + 1 :] + ranks[: rank.number]


def ring_allreduce(ranks: list[Rank]) -> None:
    """Only neighbours talk, and only by copies, so it also works between nodes."""
    size = len(ranks)
    ring = list(zip(ranks, ranks[1:] + ranks[:1], strict=True))
    for step in range(size - 1):
        for rank, following in ring:
            share = (rank.number - step) % size
            rank.copy((rank.output if step else rank.input)[share], following.scratch[step])
        for rank, following in ring:
            share = (rank.number - step) % size
            following.reduce(
                [following.input[share], following.scratch[step]], following.output[share]
            )
    for step in range(size - 1):
        for rank, following in ring:
            share = (rank.number + 1 - step) % size
            rank.copy(rank.output[share], following.output[share])


def allpairs_allreduce(ranks: list[Rank]) -> None:
    """Each rank reads its share from all, and writes the result to all."""
    for rank in ranks:
        everyone = [rank, *others(ranks, rank)]
        rank.reduce([one.input[rank] for one in everyone], [one.output[rank] for one in everyone])


def low_latency_allreduce(ranks: list[Rank]) -> None:
    """The same in packets, which carry their own flags and so need no signal."""
    results = len(ranks)
    for rank in ranks:
        for other in others(ranks, rank):
            rank.copy(rank.input[other], other.packets[rank])
    for rank in ranks:
        peers = others(ranks, rank)
        parts = [rank.input[rank], *(rank.packets[other] for other in peers)]
        rank.reduce(
            parts, [rank.output[rank], *(one.packets[results + rank.number] for one in peers)]
        )
    for rank in ranks:
        for other in others(ranks, rank):
            rank.copy(rank.packets[results + other.number], rank.output[other])


def allgather(ranks: list[Rank]) -> None:
    for rank in ranks:
        rank.copy(rank.input[0], [other.output[rank] for other in others(ranks, rank)])
        rank.copy(rank.input[0], rank.output[rank])


def send_shares(ranks: list[Rank]) -> None:
    for rank in ranks:
        for other in others(ranks, rank):
            rank.copy(rank.input[other], other.scratch[rank])


def reduce_scatter(ranks: list[Rank]) -> None:
    send_shares(ranks)
    for rank in ranks:
        rank.reduce(
            [rank.input[rank], *(rank.scratch[one] for one in others(ranks, rank))], rank.output[0]
        )


def alltoall(ranks: list[Rank]) -> None:
    send_shares(ranks)
    for rank in ranks:
        rank.copy(rank.input[rank], rank.output[rank])
        for other in others(ranks, rank):
            rank.copy(rank.scratch[other], rank.output[other])


COLLECTIVE_OF = {
    ring_allreduce: "allreduce",
    allpairs_allreduce: "allreduce",
    low_latency_allreduce: "allreduce",
    allgather: "allgather",
    reduce_scatter: "reducescatter",
    alltoall: "alltoall",
}


def main() -> None:
    by_name = {algorithm.__name__: algorithm for algorithm in COLLECTIVE_OF}
    parser = argparse.ArgumentParser(description="Prints a shipped algorithm as a plan.")
    parser.add_argument("name", choices=by_name)
    parser.add_argument("ranks", type=int)
    parser.add_argument("--ranks-per-node", type=int, default=0)
    parser.add_argument("--instances", type=int, default=1)
    parser.add_argument("--out-of-place", action="store_true")
    options = parser.parse_args()
    if options.ranks < 2:
        parser.error("a plan takes two ranks or more")
    algorithm = by_name[options.name]
    spec = AlgoSpec(
        options.name,
        COLLECTIVE_OF[algorithm],
        options.ranks,
        options.ranks_per_node,
        not options.out_of_place,
        instances=options.instances,
    )
    try:
        print(write_json(algorithm, spec), end="")
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
