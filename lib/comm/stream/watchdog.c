#include "watchdog.h"

#include "../group/monitor.h"
#include "../group/transport.h"
#include "windows.h"

#include <stdio.h>

enum { TICK_MICROSECONDS = 20000 };

void comm_watchdog_fail(comm_gpu_state *state, primuscomm_status status)
{
    pthread_mutex_lock(&state->mutex);
    if (!state->failed) {
        char text[2 * ERROR_CAPACITY];
        snprintf(state->failure, sizeof state->failure, "%s", primuscomm_last_error());
        snprintf(text, sizeof text, "a kernel of %s: %s",
                 comm_name_of(state->group, state->group->rank), state->failure);
        comm_monitor_fail_group(state->group, status, text);
        state->failed = status;
    }
    pthread_mutex_unlock(&state->mutex);
    __atomic_store_n(&state->watch->stop, 1, __ATOMIC_RELAXED);
}

static primuscomm_status explain_fault(const comm_gpu_state *state, uint64_t fault)
{
    primuscomm_transfer about = {.peer = (int32_t)fault};
    if (fault >> 32 == FAULT_MISMATCH)
        return comm_check_message(state->group, &about, false, 0);
    if (fault >> 32 == FAULT_OVERFLOW)
        return FAIL(PRIMUSCOMM_BAD_ARGUMENT,
                    "more rows have come than there is room for; raise num_worst_tokens or the "
                    "handle's rows, and let no token name an expert twice");
    if (fault >> 32 == FAULT_OPEN_CALL)
        return FAIL(PRIMUSCOMM_BAD_ARGUMENT,
                    "a dispatch or combine overlaps one that has only sent; complete each ticket "
                    "before a graph is launched, and before its capture ends");
    return FAIL(PRIMUSCOMM_PEER_FAILED, "it was stopped in a wait for %s",
                comm_name_of(state->group, about.peer));
}

primuscomm_status comm_watchdog_status(comm_gpu_state *state)
{
    uint64_t fault = __atomic_load_n(&state->watch->fault, __ATOMIC_RELAXED);
    if (fault)
        comm_watchdog_fail(state, explain_fault(state, fault));
    return state->failed ? FAIL(state->failed, "%s", state->failure) : PRIMUSCOMM_OK;
}

typedef struct {
    uint64_t word;
    comm_waiter waiter;
} known_wait;

static primuscomm_status check_wait(comm_gpu_state *state, int block, known_wait *known)
{
    uint64_t word = __atomic_load_n(&state->watch->waits[block], __ATOMIC_RELAXED);
    if (word >> 32 != known->word >> 32)
        known->waiter = (comm_waiter){0};
    known->word = word;
    int32_t peer = (int32_t)word - 1;
    return peer < 0 ? PRIMUSCOMM_OK : comm_check_wait(state->group, &known->waiter, peer);
}

static void *watch(void *context)
{
    comm_gpu_state *state = context;
    known_wait waits[MOST_BLOCKS] = {{0}};
    for (; !state->is_ending && comm_watchdog_status(state) == PRIMUSCOMM_OK;
         usleep(TICK_MICROSECONDS))
        for (int block = 0; block < MOST_BLOCKS && !state->failed; block++) {
            primuscomm_status status = check_wait(state, block, &waits[block]);
            if (status != PRIMUSCOMM_OK)
                comm_watchdog_fail(state, status);
        }
    return NULL;
}

primuscomm_status comm_watchdog_start(comm_gpu_state *state)
{
    TRY(comm_state_alloc_zeros(state, MEMORY_PINNED, sizeof *state->watch, &state->watch));
    return comm_start_thread(&state->watchdog, watch, state);
}

void comm_watchdog_stop(comm_gpu_state *state)
{
    state->is_ending = true;
    pthread_join(state->watchdog, NULL);
    __atomic_store_n(&state->watch->stop, 1, __ATOMIC_RELAXED);
}
