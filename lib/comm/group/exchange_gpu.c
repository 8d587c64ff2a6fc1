/*
 * Within a host, a sender copies into its outbox and the receiver copies from there, GPU to GPU.
 * Between hosts the bytes pass through host memory. The host's messages order it all.
 */
#include "shm.h"
#include "windows.h"

enum { OUTBOX_ALIGNMENT = 256 };

typedef struct {
    comm_ticket outbox;
    uint64_t offset, bytes;
} note;

static bool is_near(const comm_call *call, const primuscomm_transfer *transfer)
{
    return call->group->peers[transfer->peer].local_rank >= 0 && comm_uses_ipc();
}

/* Gives each transfer its offset in the outbox or in the bounce buffer. The same bytes for several
 * ranks lie there once. */
static void lay_out(const comm_call *call, note *notes, size_t *totals)
{
    const primuscomm_transfer *last_sends[2] = {NULL, NULL};
    for (size_t i = 0; i < call->count; i++) {
        const primuscomm_transfer *one = &call->transfers[i];
        bool near = is_near(call, one);
        const primuscomm_transfer *last = last_sends[near];
        if (one->peer == call->group->rank || (near && !one->sends))
            continue;
        if (one->sends && last && last->data == one->data && last->bytes == one->bytes) {
            notes[i] = notes[last - call->transfers];
            continue;
        }
        notes[i] = (note){.offset = totals[near], one->bytes};
        totals[near] += ROUND_UP(one->bytes, OUTBOX_ALIGNMENT);
        last_sends[near] = one->sends ? one : last;
    }
}

static primuscomm_status stage(const comm_call *call, note *notes, primuscomm_transfer *messages)
{
    size_t totals[2] = {0, 0}, staged[2] = {0, 0};
    lay_out(call, notes, totals);
    char *places[2];
    comm_ticket ticket;
    TRY(comm_reserve(&call->group->bounce, totals[0]));
    places[0] = call->group->bounce.data;
    TRY(comm_window_reserve(call, WINDOW_OUTBOX, totals[1], &places[1], &ticket));
    for (size_t i = 0; i < call->count; i++) {
        const primuscomm_transfer *one = &call->transfers[i];
        bool near = is_near(call, one);
        notes[i].outbox = ticket;
        messages[i] = *one;
        messages[i].data = near ? (void *)&notes[i] : places[0] + notes[i].offset;
        messages[i].bytes = near ? sizeof *notes : one->bytes;
        if (!one->sends || one->peer == call->group->rank || notes[i].offset < staged[near])
            continue;
        TRY(comm_copy(call, places[near] + notes[i].offset, one->data, one->bytes));
        staged[near] = notes[i].offset + one->bytes;
    }
    return comm_finish(call);
}

static primuscomm_status fetch(const comm_call *call, const note *notes,
                               const primuscomm_transfer *messages)
{
    for (size_t i = 0; i < call->count; i++) {
        const primuscomm_transfer *one = &call->transfers[i];
        char *from = messages[i].data;
        if (one->sends || one->peer == call->group->rank)
            continue;
        if (is_near(call, one)) {
            TRY(comm_check_message(call->group, one, true, notes[i].bytes));
            TRY(comm_window_of(call, one->peer, &notes[i].outbox, &from));
            from += notes[i].offset;
        }
        TRY(comm_copy(call, one->data, from, one->bytes));
    }
    return comm_finish(call);
}

primuscomm_status comm_exchange_on_gpu(const comm_call *call)
{
    AUTO_FREE note *notes = NULL;
    AUTO_FREE primuscomm_transfer *messages = NULL;
    ALLOCATE(notes, call->count);
    ALLOCATE(messages, call->count);
    TRY(stage(call, notes, messages));
    TRY(comm_exchange_on_host(call->group, messages, call->count, call->signature));
    TRY(fetch(call, notes, messages));
    /* A receipt frees the sender's outbox. */
    size_t receipts = 0;
    for (size_t i = 0; i < call->count; i++)
        if (is_near(call, &call->transfers[i]))
            messages[receipts++] =
                (primuscomm_transfer){NULL, 0, call->transfers[i].peer, !call->transfers[i].sends};
    return comm_exchange_on_host(call->group, messages, receipts, ~call->signature);
}
