/* How a rank waits, and how a call fails. */
#include "monitor.h"
#include "stall.h"

#include <stdio.h>

/* Data that a rank sent before it left may still be in flight for this long. */
#define GRACE_SECONDS 1.0
#define YIELD_SECONDS 0.005

const char *comm_name_of(const primuscomm_group *group, int32_t rank)
{
    static _Thread_local char names[3][96];
    static _Thread_local unsigned turn;
    char *name = names[turn++ % COUNT(names)];
    snprintf(name, sizeof *names, "rank %d on %s", group->peer_info[rank].launch_rank,
             group->peer_info[rank].host_name);
    return name;
}

static primuscomm_status give_up(primuscomm_group *group, int32_t peer)
{
    comm_monitor_report_timeout(group);
    for (double end = comm_now() + 4 * STALL_QUERY_SECONDS; !group->failed && comm_now() < end;
         usleep(1000))
        group->last_poll = comm_now();
    return FAIL(PRIMUSCOMM_TIMED_OUT, "waited %g s for %s, and the timeout is over: %s",
                group->timeout, comm_name_of(group, peer),
                group->failed ? group->failure : "rank 0 does not answer, or has left");
}

primuscomm_status comm_check_wait(primuscomm_group *group, comm_waiter *waiter, int32_t peer)
{
    double now = comm_now();
    if (!waiter->since)
        waiter->since = now;
    atomic_store_explicit(&group->awaited, peer, memory_order_relaxed);
    atomic_store_explicit(&group->last_poll, now, memory_order_relaxed);
    bool cannot_end = group->failed || group->peers[peer].has_left;
    if (cannot_end && !waiter->noticed)
        waiter->noticed = now;
    if (cannot_end && now - waiter->noticed > GRACE_SECONDS)
        return group->failed ? primuscomm_health(group)
                             : FAIL(PRIMUSCOMM_PEER_FAILED, "%s has left the group",
                                    comm_name_of(group, peer));
    return now - waiter->since > group->timeout ? give_up(group, peer) : PRIMUSCOMM_OK;
}

primuscomm_status comm_pause_slowly(primuscomm_group *group, comm_waiter *waiter, int32_t peer)
{
    TRY(comm_check_wait(group, waiter, peer));
    double waited = atomic_load_explicit(&group->last_poll, memory_order_relaxed) - waiter->since;
    /* A sleep of a fiftieth of the wait so far frees the core, and adds little to the wait. */
    if (waited < YIELD_SECONDS || waiter->is_busy)
        sched_yield();
    else
        usleep((useconds_t)(MIN(waited / 50, 0.001) * 1e6));
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_health(primuscomm_group *group)
{
    REQUIRE(group, "the group is NULL");
    return group->failed ? FAIL(group->failed, "%s", group->failure) : PRIMUSCOMM_OK;
}

primuscomm_status comm_begin_call(primuscomm_group *group, const char *call)
{
    REQUIRE(group, "the group is NULL");
    group->call = call;
    return group->broken ? primuscomm_health(group) : PRIMUSCOMM_OK;
}

primuscomm_status comm_fail_call(primuscomm_group *group, primuscomm_status status)
{
    /* A nested call has reported this failure already. */
    if (group->broken)
        return status;
    group->broken = true;
    primuscomm_set_error("%s of %s: %s", group->call, comm_name_of(group, group->rank),
                         primuscomm_last_error());
    comm_monitor_fail_group(group, status, primuscomm_last_error());
    return status;
}

void primuscomm_abort(primuscomm_group *group, const char *reason)
{
    char text[ERROR_CAPACITY];
    snprintf(text, sizeof text, "%s has given up: %s", comm_name_of(group, group->rank),
             reason ?: "it gives no reason");
    comm_monitor_fail_group(group, PRIMUSCOMM_PEER_FAILED, text);
}

void primuscomm_set_timeout(primuscomm_group *group, double seconds)
{
    if (seconds > 0)
        group->timeout = seconds;
}

primuscomm_status comm_reserve(comm_buffer *buffer, size_t bytes)
{
    if (buffer->data && bytes <= buffer->bytes)
        return PRIMUSCOMM_OK;
    free(buffer->data);
    buffer->bytes = ROUND_UP(bytes + bytes / 4 + 1, 64);
    buffer->data = aligned_alloc(64, buffer->bytes);
    return buffer->data ? PRIMUSCOMM_OK
                        : FAIL(PRIMUSCOMM_NO_MEMORY, "cannot allocate %zu bytes", bytes);
}
