/*
 * Each rank has two slots, and alternates between them. It may overwrite a slot two rounds later,
 * because by then every other rank has published the round between, and so has finished reading.
 */
#include "shm_collectives.h"

#include "shm.h"

/* Up to this size, one wait and reading all the data is faster than two waits and reading a
 * share. */
enum { ONE_STEP_BYTES = 2 << 10 };
enum { CACHED_BYTES = 1 << 20, PREFETCHED_PIECE = 512, PREFETCH_DISTANCE = 2048 };

static comm_shm_slot *slot_of(const primuscomm_group *group, int32_t rank)
{
    return &group->shm->slots[2 * rank + group->shm->round % 2];
}

static comm_shm_slot *begin_round(primuscomm_group *group)
{
    group->shm->round++;
    return slot_of(group, group->rank);
}

static inline primuscomm_status await_flag(primuscomm_group *group, int32_t rank,
                                           _Atomic uint32_t *ready)
{
    for (comm_waiter waiter = {0};
         atomic_load_explicit(ready, memory_order_acquire) != group->shm->round;)
        TRY(comm_pause(group, &waiter, rank));
    return PRIMUSCOMM_OK;
}

static inline primuscomm_status publish_and_await(const comm_call *call, comm_shm_slot *own)
{
    primuscomm_group *group = call->group;
    own->signature = call->signature;
    atomic_store_explicit(&own->ready, group->shm->round, memory_order_release);
    for (int32_t rank = 0; rank < group->size; rank++) {
        comm_shm_slot *slot = slot_of(group, rank);
        if (slot == own)
            continue;
        TRY(await_flag(group, rank, &slot->ready));
        if (slot->signature != call->signature)
            return comm_check_message(group, &(primuscomm_transfer){.peer = rank}, false, 0);
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_shm_barrier(const comm_call *call)
{
    return publish_and_await(call, begin_round(call->group));
}

static primuscomm_status reduce_all(const comm_call *call, const char *from, char *to, size_t count,
                                    size_t bytes, comm_reduction how)
{
    primuscomm_group *group = call->group;
    comm_shm_slot *own = begin_round(group);
    size_t offset = bytes <= SHM_INLINE_BYTES ? offsetof(comm_shm_slot, inline_data)
                                              : offsetof(comm_shm_slot, data);
    if (bytes)
        memcpy((char *)own + offset, from, bytes);
    TRY(publish_and_await(call, own));
    const void *sources[SHM_COLLECTIVE_RANKS];
    for (int32_t rank = 0; rank < group->size; rank++)
        sources[rank] = rank == group->rank ? from : (char *)slot_of(group, rank) + offset;
    comm_reduce(how, sources, group->size, to, NULL, count);
    return PRIMUSCOMM_OK;
}

static inline void prefetch_ahead(const char *piece)
{
    for (size_t at = 0; at < PREFETCHED_PIECE; at += CACHE_LINE)
        __builtin_prefetch(piece + PREFETCH_DISTANCE + at, 0, 2);
}

/*
 * Each rank reduces one share, and leaves the result where it has read the next rank's part. Those
 * lines are then in its cache already, which saves a quarter of the traffic between cores.
 */
static primuscomm_status reduce_in_shares(const comm_call *call, const char *from, char *to,
                                          size_t bytes, comm_reduction how, bool cold)
{
    primuscomm_group *group = call->group;
    int32_t ranks = group->size;
    size_t size = primuscomm_type_size(how.type);
    size_t share = ROUND_UP((bytes + ranks - 1) / ranks, CACHE_LINE);
    size_t start = MIN(group->rank * share, bytes), end = MIN(start + share, bytes);
    comm_shm_slot *own = begin_round(group);
    memcpy(own->data, from, start);
    memcpy(own->data + end, from + end, bytes - end);
    TRY(publish_and_await(call, own));
    /* A processor's own prefetch stops at the end of each page. */
    for (size_t at = start, piece = cold ? PREFETCHED_PIECE : share; at < end; at += piece) {
        const void *sources[SHM_COLLECTIVE_RANKS];
        for (int32_t rank = 0; rank < ranks; rank++) {
            sources[rank] = (rank == group->rank ? from : slot_of(group, rank)->data) + at;
            if (cold)
                prefetch_ahead(sources[rank]);
        }
        if (cold)
            prefetch_ahead(to + at);
        comm_reduce(how, sources, ranks, to + at,
                    slot_of(group, (group->rank + 1) % ranks)->data + at,
                    MIN(piece, end - at) / size);
    }
    atomic_store_explicit(&own->reduced, group->shm->round, memory_order_release);
    for (int32_t step = 1; step < ranks; step++) {
        int32_t rank = (group->rank + step) % ranks;
        size_t first = MIN(rank * share, bytes);
        TRY(await_flag(group, rank, &slot_of(group, rank)->reduced));
        memcpy(to + first, slot_of(group, (rank + 1) % ranks)->data + first,
               MIN(share, bytes - first));
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_shm_allreduce(const comm_call *call, const char *from, char *to,
                                     size_t count, comm_reduction how)
{
    size_t bytes = count * primuscomm_type_size(how.type);
    if (bytes <= ONE_STEP_BYTES)
        return reduce_all(call, from, to, count, bytes, how);
    for (size_t at = 0; at < bytes; at += SHM_SLOT_BYTES)
        TRY(reduce_in_shares(call, from + at, to + at, MIN(bytes - at, SHM_SLOT_BYTES), how,
                             bytes > CACHED_BYTES));
    return PRIMUSCOMM_OK;
}
