/*
 * Finds the rank that has caused a timeout.
 *
 * A rank often times out on a peer that is itself waiting. So rank 0 asks every rank whom it waits
 * for, and follows that chain to its end. Only the monitor thread calls these.
 */
#pragma once

#include "group.h"

#define STALL_QUERY_SECONDS 0.5

enum { AWAITS_NOBODY = -1, HAS_NOT_ANSWERED = -2 };

int32_t comm_awaited_now(const primuscomm_group *group);
/* Rank 0 writes the cause into `text`, of ERROR_CAPACITY bytes, from each peer's `awaits`. */
void comm_explain_stall(const primuscomm_group *group, int32_t timed_out_rank, char *text);
