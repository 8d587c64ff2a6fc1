/*
 * The barrier and the allreduce of a group on one host. Each rank writes its shared-memory slot and
 * reads all the others, so no messages are needed.
 *
 * Only the thread that is inside a call on the group uses these.
 */
#pragma once

#include "../src/reduce.h"
#include "exchange.h"

enum { SHM_COLLECTIVE_RANKS = 256 };

static inline bool comm_shm_can_serve(const comm_call *call)
{
    return call->group->hosts == 1 && call->group->size > 1 &&
           call->group->size <= SHM_COLLECTIVE_RANKS;
}

primuscomm_status comm_shm_barrier(const comm_call *call);
primuscomm_status comm_shm_allreduce(const comm_call *call, const char *from, char *to,
                                     size_t count, comm_reduction how);
