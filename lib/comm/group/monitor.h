/* The links to rank 0 carry the setup. Then a thread watches them for ranks that go. */
#pragma once

#include "group.h"

/* Before the thread starts. `all` gets `bytes` from each rank. */
primuscomm_status comm_setup_allgather(primuscomm_group *group, const void *own, size_t bytes,
                                       void *all);

primuscomm_status comm_monitor_start(primuscomm_group *group);
/* Puts the groups' exit handler ahead of those of the libraries that have been started so far. */
void comm_monitor_leave_first_at_exit(void);
/* Says goodbye, and closes the links. Returns whether the host's other ranks have left too, for
 * which it waits up to `wait_seconds` seconds. */
bool comm_monitor_stop(primuscomm_group *group, double wait_seconds);
/* Asks rank 0 to find out why a wait has run out, and to announce that. */
void comm_monitor_report_timeout(primuscomm_group *group);
/* Makes it the group's failure on every rank, unless there is one. */
void comm_monitor_fail_group(primuscomm_group *group, primuscomm_status status, const char *text);
