/* The collectives that only move bytes. */
#include "collectives.h"

#include "shm_collectives.h"

/* Up to this size, the latency of each message costs more than its bytes. */
enum { FEW_BYTES = 64 << 10, FEW_RANKS = 4 };

primuscomm_status comm_barrier(comm_call *call)
{
    primuscomm_group *group = call->group;
    if (comm_shm_can_serve(call))
        return comm_shm_barrier(call);
    TRY(comm_prepare(call, 2));
    for (int32_t step = 1; step < group->size; step *= 2) {
        comm_add_receive(call, comm_behind(group, step), NULL, 0);
        comm_add_send(call, comm_ahead(group, step), NULL, 0);
        TRY(comm_flush(call));
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_barrier(primuscomm_group *group)
{
    comm_call call = comm_call_of(group, 'b', 0, 0);
    return GROUP_CALL(group, "a barrier", comm_barrier(&call));
}

/* Bruck's algorithm: the gathered data double in each round, and start with the rank's own part. */
static primuscomm_status gather_by_doubling(comm_call *call, const void *from, char *to,
                                            size_t bytes)
{
    primuscomm_group *group = call->group;
    AUTO_FREE char *rotated = NULL;
    ALLOCATE(rotated, bytes * group->size);
    comm_copy(rotated, from, bytes);
    for (int32_t have = 1; have < group->size; have *= 2) {
        size_t more = MIN(have, group->size - have) * bytes;
        comm_add_receive(call, comm_ahead(group, have), rotated + have * bytes, more);
        comm_add_send(call, comm_behind(group, have), rotated, more);
        TRY(comm_flush(call));
    }
    size_t before = group->rank * bytes, rest = group->size * bytes - before;
    comm_copy(to + before, rotated, rest);
    comm_copy(to, rotated + rest, before);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_allgather(comm_call *call, const void *from, char *to, size_t bytes)
{
    primuscomm_group *group = call->group;
    TRY(comm_prepare(call, 2 * (size_t)group->size));
    if (!bytes)
        return comm_barrier(call);
    if (group->size > FEW_RANKS && bytes * group->size <= FEW_BYTES)
        return gather_by_doubling(call, from, to, bytes);
    for (int32_t step = 0; step < group->size; step++) {
        comm_add_receive(call, comm_behind(group, step), to + comm_behind(group, step) * bytes,
                         bytes);
        comm_add_send(call, comm_ahead(group, step), from, bytes);
    }
    return comm_flush(call);
}

static primuscomm_status broadcast_by_tree(comm_call *call, char *data, size_t bytes, int32_t root)
{
    primuscomm_group *group = call->group;
    int32_t place = comm_behind(group, root);
    for (int32_t have = 1; have < group->size; have *= 2) {
        if (place >= have && place < 2 * have)
            comm_add_receive(call, comm_behind(group, have), data, bytes);
        else if (place < have && place + have < group->size)
            comm_add_send(call, comm_ahead(group, have), data, bytes);
        TRY(comm_flush(call));
    }
    return PRIMUSCOMM_OK;
}

/* A pipelined chain from the root: each rank forwards one piece while it receives the next. */
static primuscomm_status broadcast_by_chain(comm_call *call, char *data, size_t bytes, int32_t root)
{
    primuscomm_group *group = call->group;
    int32_t place = comm_behind(group, root);
    size_t piece = ROUND_UP(MAX(bytes / (4 * (size_t)group->size), FEW_BYTES), 4096);
    for (size_t at = 0; at < bytes + piece; at += piece) {
        if (place > 0 && at < bytes)
            comm_add_receive(call, comm_behind(group, 1), data + at, MIN(piece, bytes - at));
        if (place < group->size - 1 && at > 0)
            comm_add_send(call, comm_ahead(group, 1), data + at - piece,
                          MIN(piece, bytes + piece - at));
        TRY(comm_flush(call));
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_broadcast(comm_call *call, const void *from, char *to, size_t bytes,
                                 int32_t root)
{
    primuscomm_group *group = call->group;
    TRY(comm_prepare(call, 2));
    if (group->rank == root)
        comm_copy(to, from, bytes);
    bool large = group->size > 2 && bytes > (size_t)FEW_BYTES * group->size;
    return (large ? broadcast_by_chain : broadcast_by_tree)(call, to, bytes, root);
}

primuscomm_status comm_alltoall(comm_call *call, const char *from, char *to, size_t bytes)
{
    primuscomm_group *group = call->group;
    if (!bytes)
        return comm_barrier(call);
    if (from == to) {
        char *copy;
        TRY(comm_scratch(group, bytes * group->size, &copy));
        comm_copy(copy, from, bytes * group->size);
        from = copy;
    }
    TRY(comm_prepare(call, 2 * (size_t)group->size));
    for (int32_t step = 0; step < group->size; step++) {
        comm_add_receive(call, comm_behind(group, step), to + comm_behind(group, step) * bytes,
                         bytes);
        comm_add_send(call, comm_ahead(group, step), from + comm_ahead(group, step) * bytes, bytes);
    }
    return comm_flush(call);
}
