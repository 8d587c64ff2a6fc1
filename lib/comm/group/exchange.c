#include "exchange.h"

#include "transport.h"

/* Polls each unfinished transfer once. `late` gets the peer of one that is still unfinished, or
 * -1. */
static primuscomm_status sweep(const comm_call *call, comm_progress *progress, bool *moved,
                               int32_t *late)
{
    primuscomm_group *group = call->group;
    uint64_t number = ++group->sweep;
    *late = -1;
    for (size_t i = 0; i < call->count; i++) {
        const primuscomm_transfer *transfer = &call->transfers[i];
        comm_peer *peer = &group->peers[transfer->peer];
        uint64_t *blocked_in = &peer->last_sweep[transfer->sends != 0];
        if (progress[i].done || transfer->peer == group->rank || *blocked_in == number)
            continue;
        TRY(comm_advance(group, transfer, &progress[i], moved));
        if (!progress[i].done && !peer->transport->overlaps)
            *blocked_in = number;
        if (!progress[i].done && (*late < 0 || peer->has_left))
            *late = transfer->peer;
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status run_to_completion(const comm_call *call, comm_progress *progress)
{
    for (comm_waiter waiter = {0};;) {
        bool moved = false;
        int32_t late;
        TRY(sweep(call, progress, &moved, &late));
        if (late < 0)
            return PRIMUSCOMM_OK;
        waiter.is_busy = comm_poll(call->group);
        if (moved)
            waiter = (comm_waiter){0};
        else
            TRY(comm_pause(call->group, &waiter, late));
    }
}

static size_t next_own(const comm_call *call, size_t from, bool sends)
{
    while (from < call->count && (call->transfers[from].peer != call->group->rank ||
                                  !call->transfers[from].sends == sends))
        from++;
    return from;
}

primuscomm_status comm_match_own_transfers(const comm_call *call, bool copies)
{
    size_t send = next_own(call, 0, true), receive = next_own(call, 0, false);
    for (; send < call->count && receive < call->count;
         send = next_own(call, send + 1, true), receive = next_own(call, receive + 1, false)) {
        const primuscomm_transfer *from = &call->transfers[send], *to = &call->transfers[receive];
        TRY(comm_check_message(call->group, to, true, from->bytes));
        if (copies)
            comm_copy(to->data, from->data, to->bytes);
    }
    REQUIRE(send == receive, "a send to this rank itself needs its receive in the same exchange");
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_check_message(const primuscomm_group *group,
                                     const primuscomm_transfer *transfer, bool same_call,
                                     size_t bytes)
{
    if (!same_call)
        return FAIL(PRIMUSCOMM_MISMATCH,
                    "%s makes another call, or gives it another size, type or root",
                    comm_name_of(group, transfer->peer));
    if (bytes != transfer->bytes)
        return FAIL(PRIMUSCOMM_MISMATCH, "%s sends %zu bytes, and %zu are expected",
                    comm_name_of(group, transfer->peer), bytes, transfer->bytes);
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
    primuscomm_group *group = call->group;
    TRY(comm_match_own_transfers(call, true));
    TRY(comm_reserve(&group->progress, call->count * sizeof(comm_progress)));
    comm_progress *progress = group->progress.data;
    for (size_t i = 0; i < call->count; i++)
        progress[i] = (comm_progress){LANE_CALLS, call->signature};
    primuscomm_status status = run_to_completion(call, progress);
    if (status != PRIMUSCOMM_OK)
        ON_EACH_TRANSPORT(group, halt);
    call->count = 0;
    return status;
}

primuscomm_status comm_scratch(primuscomm_group *group, size_t bytes, char **scratch)
{
    TRY(comm_reserve(&group->scratch, bytes));
    *scratch = group->scratch.data;
    return PRIMUSCOMM_OK;
}
