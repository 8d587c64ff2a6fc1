/* Between hosts. UCX is loaded only by a group that has several. */
#pragma once

#include "shm.h"

/* All ranks call it. */
primuscomm_status comm_ucx_open(primuscomm_group *group);
void comm_ucx_close(primuscomm_group *group);
const char *comm_ucx_transport(primuscomm_group *group, int32_t peer);

/* An exchange holds UCX from before its first transfer until after its last. Giving it back with a
 * failure ends all transfers for good, so that none touches the caller's memory later. */
void comm_ucx_take(primuscomm_group *group);
void comm_ucx_give_back(primuscomm_group *group, comm_progress *progress, size_t count,
                        bool failed);
/* Starts a transfer, or sees whether it is done. */
primuscomm_status comm_ucx_advance(primuscomm_group *group, const primuscomm_transfer *transfer,
                                   uint32_t signature, comm_progress *progress);
void comm_ucx_poll(primuscomm_group *group);
/* Whether bytes have moved lately, though no transfer has ended. */
bool comm_ucx_was_busy(const primuscomm_group *group, double now);

/* UCX may hold bytes back after a send, and only works while it is called. These do nothing in a
 * group without it, or while an exchange runs. */
void comm_ucx_tend(primuscomm_group *group);
void comm_ucx_flush(primuscomm_group *group);
/* Keeps the monitor out of UCX, whose own exit handlers are about to run. */
void comm_ucx_retire(primuscomm_group *group);
