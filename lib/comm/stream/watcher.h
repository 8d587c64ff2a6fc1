/* A thread that keeps the deadlines of the kernels' waits, and stops the kernels after a failure.
 */
#pragma once

#include "side.h"

primuscomm_status comm_watcher_start(comm_gpu_side *side);
void comm_watcher_stop(comm_gpu_side *side);
/* Fails if a kernel has. */
primuscomm_status comm_watcher_status(comm_gpu_side *side);
/* Makes this thread's last error the group's failure, and stops the kernels. */
void comm_watcher_fail(comm_gpu_side *side, primuscomm_status status);
