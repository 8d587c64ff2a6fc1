/*
 * The watchdog thread, which times out the kernels' waits and stops the kernels after a failure.
 *
 * The GPU state owns the thread. Any thread may ask for the status or report a failure.
 */
#pragma once

#include "gpu_state.h"

primuscomm_status comm_watchdog_start(comm_gpu_state *state);
void comm_watchdog_stop(comm_gpu_state *state);
/* Fails if a kernel has failed. */
primuscomm_status comm_watchdog_status(comm_gpu_state *state);
/* Makes this thread's last error the group's failure, and stops the kernels. */
void comm_watchdog_fail(comm_gpu_state *state, primuscomm_status status);
