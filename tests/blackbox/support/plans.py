"""Plans written by hand, for two ranks, with one block for each chunk."""

import copy


def own(buffer, index):
    return {"type": buffer, "index": index, "size": 1}


def other(buffer, index):
    return {"buffer_id": "ios".index(buffer), "index": index, "size": 1}


def switch(buffer, index):
    return {"switch_channel_id": "ios".index(buffer), "index": index, "size": 1}


def move(name, sources, targets, kind="memory"):
    op = {"name": name, "src_buff": sources, "dst_buff": targets, "channel_type": kind}
    return op | {"channel_ids": [0]}


def sync(name, kind="memory"):
    return {"name": name, "channel_type": kind, "channel_ids": [0]}


SYNC = [{"name": "nop"}, sync("signal"), sync("wait"), {"name": "nop"}]


def block_of(number, ops):
    links = [{"channel_type": kind, "channel_ids": [number]} for kind in ("memory", "port")]
    return {
        "id": number,
        "ops": ops,
        "channels": [*links, {"channel_type": "switch", "channel_ids": [0, 1, 2]}],
        "remote_buffer_refs": [
            {"access_channel_type": kind, "remote_buffer_ids": [0, 1, 2]}
            for kind in ("memory", "port")
        ],
    }


def allreduce(blocks_of, chunks=1):
    """Out of place. blocks_of(rank) gives each block's operations."""
    gpus = []
    for rank in range(2):
        blocks = copy.deepcopy(blocks_of(rank))
        links = [
            {"channel_type": kind, "connected_to": [1 - rank] * len(blocks)}
            for kind in ("memory", "port")
        ]
        switches = [
            {"channel_type": "switch", "buffer_type": buffer, "rank_groups": [{"ranks": [0, 1]}]}
            for buffer in "ios"
        ]
        sizes = {"input_chunks": chunks, "output_chunks": chunks, "scratch_chunks": 3 * chunks}
        gpus.append(
            {"id": rank, **sizes, "channels": links + switches, "semaphores": [{"init_value": 0}]}
            | {"remote_buffers": [{"rank": 1 - rank, "type": buffer} for buffer in "ios"]}
            | {"threadblocks": [block_of(number, ops) for number, ops in enumerate(blocks)]}
        )
    facts = {"name": "by hand", "collective": "allreduce", "protocol": "Simple", "inplace": False}
    return facts | {"gpus": gpus}


def ways_to_add(chunk):
    """Each adds up one chunk. It is rank 0's operations, and rank 1's unless they are the same."""
    i, o, s, t, u = own("i", chunk), own("o", chunk), *(own("s", 3 * chunk + n) for n in range(3))
    their_i, their_o = other("i", chunk), other("o", chunk)
    their_s, their_t = other("s", 3 * chunk), other("s", 3 * chunk + 1)
    add = move("re", [i, s], [o])
    port_wait, flush = sync("wait", "port"), sync("flush", "port")
    send_packets, unpack = move("ppkt", [i], [their_s]), move("upkt", [t], [o])
    context = {"unit_size": 256, "num_chunks": 1}
    return [
        [[move("put", [i], [their_s]), *SYNC, add]],
        [[move("put", [i], [their_s], "port"), sync("signal", "port"), flush, port_wait, add]],
        [[move("pws", [i], [their_s], "port"), flush, port_wait, add]],
        [[move("pwsf", [i], [their_s], "port"), port_wait, add]],
        [[sync("rlxsignal"), sync("rlxwait"), move("get", [their_i], [s]), *SYNC, add]],
        [[*SYNC, move("rre", [i, their_i], [s]), move("copy", [s], [o]), *SYNC]],
        [[*SYNC, move("rres", [i, their_i], [o, their_o]), *SYNC], SYNC * 2],
        [
            [*SYNC, move("res", [i, s], [o, their_o]), *SYNC],
            [move("put", [i], [their_s]), *SYNC * 2],
        ],
        [[send_packets, move("repkt", [i, s], [o])]],
        [[move("cpkt", [i], [t]), move("rppkt", [t], [their_s]), move("repkt", [i, s], [o])]],
        [[move("respkt", [i, s], [o, their_t])], [send_packets, unpack]],
        [[send_packets, move("recpkt", [i, s], [u, t]), unpack]],
        [[move("recspkt", [i, s], [o, t, their_t])], [send_packets, unpack]],
        [[*SYNC, move("glres", [switch("i", chunk)], [switch("o", chunk)]), *SYNC], SYNC * 2],
        [[*SYNC, move("rre", [i, their_i], [s]), move("gstore", [s], [switch("o", chunk)]), *SYNC],
         SYNC * 2],
        [[move("recpkt", [i, s], [o, u]), move("gstorepkt", [u], [switch("s", 3 * chunk + 1)])],
         [send_packets, unpack]],
        [[{"name": "pipeline", "iter_context": context,
           "ops": [*SYNC, move("rre", [i, their_i], [o]), *SYNC]}]],
    ]  # fmt: skip


def with_every_operation():
    last = len(ways_to_add(0))
    i, o, s, t = own("i", last), own("o", last), own("s", 3 * last), own("s", 3 * last + 1)
    barrier = {"name": "barrier", "barrier_id": 0, "num_threadblocks": 2}
    release, acquire = (
        {"name": f"sem_{verb}", "semaphore_ids": [0]} for verb in ("release", "acquire")
    )
    halves = [move("copy", [t], [o]) | {"tbg_info": {"tb_id": n, "tbg_size": 2}} for n in range(2)]
    together = [
        [move("put", [i], [other("s", 3 * last)]), *SYNC, release, barrier, halves[0]],
        [acquire, move("re", [i, s], [t]), barrier, halves[1]],
    ]

    def blocks_of(rank):
        return [ways_to_add(chunk)[chunk][-rank] for chunk in range(last)] + together

    return allreduce(blocks_of, last + 1)
