/* A wait that runs out is often for a rank that is itself waiting. Rank 0 asks all ranks whom they
 * wait for, and follows the chain. */
#pragma once

#include "group.h"

#define STALL_QUERY_SECONDS 0.5

enum { AWAITS_NOBODY = -1, HAS_NOT_ANSWERED = -2 };

int32_t comm_awaited_now(const primuscomm_group *group);
/* At rank 0, from the peers' `awaits`. `text` has ERROR_CAPACITY. */
void comm_explain_stall(const primuscomm_group *group, int32_t timed_out_rank, char *text);
