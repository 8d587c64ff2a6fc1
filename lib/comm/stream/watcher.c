#include "watcher.h"

#include "../group/monitor.h"
#include "../group/transport.h"
#include "windows.h"

#include <stdio.h>

enum { TICK_MICROSECONDS = 20000 };

void comm_watcher_fail(comm_gpu_side *side, primuscomm_status status)
{
    pthread_mutex_lock(&side->mutex);
    if (!side->failed) {
        char text[2 * ERROR_CAPACITY];
        snprintf(side->failure, sizeof side->failure, "%s", primuscomm_last_error());
        snprintf(text, sizeof text, "a kernel of %s: %s",
                 comm_name_of(side->group, side->group->rank), side->failure);
        comm_monitor_announce(side->group, status, text);
        side->failed = status;
    }
    pthread_mutex_unlock(&side->mutex);
    __atomic_store_n(&side->watch->stop, 1, __ATOMIC_RELAXED);
}

static primuscomm_status explain_fault(const comm_gpu_side *side, uint64_t fault)
{
    primuscomm_transfer about = {.peer = (int32_t)fault};
    if (fault >> 32 == FAULT_MISMATCH)
        return comm_check_message(side->group, &about, false, 0);
    if (fault >> 32 == FAULT_OVERFLOW)
        return FAIL(PRIMUSCOMM_BAD_ARGUMENT,
                    "more rows have come than there is room for; raise num_worst_tokens or the "
                    "handle's rows, and let no token name an expert twice");
    if (fault >> 32 == FAULT_OPEN_CALL)
        return FAIL(PRIMUSCOMM_BAD_ARGUMENT,
                    "a dispatch or combine has met one that has only sent; complete each ticket "
                    "before a graph is launched, and before its capture ends");
    return FAIL(PRIMUSCOMM_PEER_FAILED, "it was stopped in a wait for %s",
                comm_name_of(side->group, about.peer));
}

primuscomm_status comm_watcher_status(comm_gpu_side *side)
{
    uint64_t fault = __atomic_load_n(&side->watch->fault, __ATOMIC_RELAXED);
    if (fault)
        comm_watcher_fail(side, explain_fault(side, fault));
    return side->failed ? FAIL(side->failed, "%s", side->failure) : PRIMUSCOMM_OK;
}

typedef struct {
    uint64_t word;
    comm_waiter waiter;
} known_wait;

static primuscomm_status check_wait(comm_gpu_side *side, int block, known_wait *known)
{
    uint64_t word = __atomic_load_n(&side->watch->waits[block], __ATOMIC_RELAXED);
    if (word >> 32 != known->word >> 32)
        known->waiter = (comm_waiter){0};
    known->word = word;
    int32_t peer = (int32_t)word - 1;
    return peer < 0 ? PRIMUSCOMM_OK : comm_check_wait(side->group, &known->waiter, peer);
}

static void *watch(void *context)
{
    comm_gpu_side *side = context;
    known_wait waits[MOST_BLOCKS] = {{0}};
    for (; !side->is_ending && comm_watcher_status(side) == PRIMUSCOMM_OK;
         usleep(TICK_MICROSECONDS))
        for (int block = 0; block < MOST_BLOCKS && !side->failed; block++) {
            primuscomm_status status = check_wait(side, block, &waits[block]);
            if (status != PRIMUSCOMM_OK)
                comm_watcher_fail(side, status);
        }
    return NULL;
}

primuscomm_status comm_watcher_start(comm_gpu_side *side)
{
    TRY(comm_side_alloc_zeros(side, MEMORY_PINNED, sizeof *side->watch, &side->watch));
    return comm_start_thread(&side->watcher, watch, side);
}

void comm_watcher_stop(comm_gpu_side *side)
{
    side->is_ending = true;
    pthread_join(side->watcher, NULL);
    __atomic_store_n(&side->watch->stop, 1, __ATOMIC_RELAXED);
}
