/*
 * The group's TCP links to rank 0. They first carry the setup. After that a monitor thread reads
 * them, to learn of ranks that fail or leave.
 *
 * The group owns the links and the thread. Any thread may report a timeout or fail the group. The
 * other functions are for the thread that joins or leaves.
 */
#pragma once

#include "group.h"

/* Gathers `bytes` from each rank into `all`. It works only before the monitor thread starts. */
primuscomm_status comm_setup_allgather(primuscomm_group *group, const void *own, size_t bytes,
                                       void *all);

primuscomm_status comm_monitor_start(primuscomm_group *group);
/* Puts the groups' exit handler ahead of those of the libraries that have been started so far. */
void comm_monitor_leave_first_at_exit(void);
/* Announces that this rank leaves, and closes the links. Waits up to `wait_seconds` for the host's
 * other ranks to leave too, and returns whether they have. */
bool comm_monitor_stop(primuscomm_group *group, double wait_seconds);
/* Asks rank 0 to find the cause of a timeout, and to fail the group with it. */
void comm_monitor_report_timeout(primuscomm_group *group);
/* Fails the group on every rank with this message, unless it has failed already. */
void comm_monitor_fail_group(primuscomm_group *group, primuscomm_status status, const char *text);
