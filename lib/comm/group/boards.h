/* Collectives of a group on one host, which need no messages: every rank reads every board. */
#pragma once

#include "../src/reduce.h"
#include "exchange.h"

enum { BOARD_RANKS = 256 };

static inline bool comm_boards_serve(const comm_call *call)
{
    return call->group->hosts == 1 && call->group->size > 1 && call->group->size <= BOARD_RANKS;
}

primuscomm_status comm_boards_barrier(const comm_call *call);
primuscomm_status comm_boards_allreduce(const comm_call *call, const char *from, char *to,
                                        size_t count, comm_reduction how);
