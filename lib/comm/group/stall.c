#include "stall.h"

#include <stdio.h>

int32_t comm_awaited_now(const primuscomm_group *group)
{
    return comm_now() - group->last_poll < STALL_QUERY_SECONDS ? group->awaited : AWAITS_NOBODY;
}

void comm_explain_stall(const primuscomm_group *group, int32_t timed_out_rank, char *text)
{
    int32_t last = timed_out_rank;
    for (int32_t steps = 0; steps < group->size && group->peers[last].awaits >= 0; steps++)
        last = group->peers[last].awaits;
    int32_t next = group->peers[last].awaits;
    int length = snprintf(text, ERROR_CAPACITY, "%s has waited past its deadline, because ",
                          comm_name_of(group, timed_out_rank));
    if (next >= 0)
        snprintf(text + length, ERROR_CAPACITY - length,
                 "%s and %s wait for each other; their link is down, or their calls differ",
                 comm_name_of(group, last), comm_name_of(group, next));
    else
        snprintf(text + length, ERROR_CAPACITY - length, "%s %s", comm_name_of(group, last),
                 next == HAS_NOT_ANSWERED
                     ? "does not answer; it is stopped, or cut off"
                     : "has not made the call; if it is only slow, raise PRIMUSCOMM_TIMEOUT");
}
