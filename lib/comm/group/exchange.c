#include "exchange.h"

#include "ucx.h"
#include "windows.h"

/* One look at each unfinished transfer. `late` is the peer of one that is left, or -1. */
static primuscomm_status sweep(primuscomm_group *group, const primuscomm_transfer *transfers,
                               comm_progress *progress, size_t count, uint32_t signature,
                               bool *moved, int32_t *late)
{
    uint64_t number = ++group->sweep;
    *late = -1;
    for (size_t i = 0; i < count; i++) {
        const primuscomm_transfer *transfer = &transfers[i];
        comm_peer *peer = &group->peers[transfer->peer];
        uint64_t *held_up = &peer->last_sweep[transfer->sends != 0];
        if (progress[i].done || transfer->peer == group->rank || *held_up == number)
            continue;
        if (peer->local_rank >= 0)
            TRY(comm_ring_advance(group, transfer, signature, &progress[i], moved));
        else
            TRY(comm_ucx_advance(group, transfer, signature, &progress[i]));
        *moved |= progress[i].done;
        if (!progress[i].done && peer->local_rank >= 0)
            *held_up = number;
        if (!progress[i].done && (*late < 0 || peer->has_left))
            *late = transfer->peer;
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status see_through(primuscomm_group *group, const primuscomm_transfer *transfers,
                                     comm_progress *progress, size_t count, uint32_t signature)
{
    for (comm_waiter waiter = {0};;) {
        bool moved = false;
        int32_t late;
        TRY(sweep(group, transfers, progress, count, signature, &moved, &late));
        if (late < 0)
            return PRIMUSCOMM_OK;
        comm_ucx_poll(group);
        if (moved)
            waiter = (comm_waiter){0};
        else
            TRY(comm_pause(group, &waiter, late));
    }
}

primuscomm_status comm_exchange_on_host(primuscomm_group *group,
                                        const primuscomm_transfer *transfers, size_t count,
                                        uint32_t signature)
{
    TRY(comm_reserve(&group->progress, count * sizeof(comm_progress)));
    comm_progress *progress = memset(group->progress.data, 0, count * sizeof *progress);
    comm_ucx_take(group);
    primuscomm_status status = see_through(group, transfers, progress, count, signature);
    comm_ucx_give_back(group, progress, count, status != PRIMUSCOMM_OK);
    return status;
}

static size_t next_own(const comm_call *call, size_t from, bool sends)
{
    while (from < call->count && (call->transfers[from].peer != call->group->rank ||
                                  !call->transfers[from].sends == sends))
        from++;
    return from;
}

static primuscomm_status copy_to_self(const comm_call *call)
{
    size_t send = next_own(call, 0, true), receive = next_own(call, 0, false);
    for (; send < call->count && receive < call->count;
         send = next_own(call, send + 1, true), receive = next_own(call, receive + 1, false)) {
        const primuscomm_transfer *from = &call->transfers[send], *to = &call->transfers[receive];
        TRY(comm_check_message(call->group, to, true, from->bytes));
        TRY(comm_copy(call, to->data, from->data, to->bytes));
    }
    REQUIRE(send == receive, "a send to this rank itself needs its receive in the same exchange");
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_prepare(comm_call *call, size_t most)
{
    TRY(comm_reserve(&call->group->transfers, most * sizeof *call->transfers));
    call->transfers = call->group->transfers.data;
    call->count = 0;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_flush(comm_call *call)
{
    TRY(copy_to_self(call));
    TRY(call->gpu
            ? comm_exchange_on_gpu(call)
            : comm_exchange_on_host(call->group, call->transfers, call->count, call->signature));
    call->count = 0;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_scratch(const comm_call *call, size_t bytes, char **scratch)
{
    if (call->gpu)
        return comm_window_reserve(call, WINDOW_SCRATCH, bytes, scratch, NULL);
    TRY(comm_reserve(&call->group->scratch, bytes));
    *scratch = call->group->scratch.data;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_copy(const comm_call *call, void *to, const void *from, size_t bytes)
{
    if (!bytes || to == from)
        return PRIMUSCOMM_OK;
    if (call->gpu)
        return comm_gpu_copy(call->gpu, to, from, bytes, call->stream);
    memmove(to, from, bytes);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_finish(const comm_call *call)
{
    return call->gpu ? comm_gpu_synchronize(call->gpu, call->stream) : PRIMUSCOMM_OK;
}

static primuscomm_status exchange(primuscomm_group *group, const primuscomm_transfer *transfers,
                                  size_t count, const primuscomm_queue *queue)
{
    REQUIRE(transfers || !count, "the transfers are NULL");
    for (size_t i = 0; i < count; i++) {
        REQUIRE(transfers[i].peer >= 0 && transfers[i].peer < group->size,
                "there is no rank %d among %d", transfers[i].peer, group->size);
        REQUIRE(transfers[i].data || !transfers[i].bytes, "the data of a transfer is NULL");
    }
    comm_call call = comm_call_of(group, queue, 'x', 0, 0);
    call.transfers = (primuscomm_transfer *)transfers;
    call.count = count;
    return comm_flush(&call);
}

primuscomm_status primuscomm_exchange(primuscomm_group *group, const primuscomm_transfer *transfers,
                                      size_t count, const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "an exchange", exchange(group, transfers, count, queue));
}

primuscomm_status primuscomm_send(primuscomm_group *group, const void *from, size_t bytes,
                                  int32_t peer, const primuscomm_queue *queue)
{
    return GROUP_CALL(
        group, "a send",
        exchange(group, &(primuscomm_transfer){(void *)from, bytes, peer, true}, 1, queue));
}

primuscomm_status primuscomm_receive(primuscomm_group *group, void *to, size_t bytes, int32_t peer,
                                     const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "a receive",
                      exchange(group, &(primuscomm_transfer){to, bytes, peer, false}, 1, queue));
}
