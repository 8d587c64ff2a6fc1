/*
 * The proxy thread, which carries the kernels' channels between IPC domains.
 *
 * The GPU state owns the proxy. The calling thread starts it. When the group is left, the proxy is
 * stopped before the transports close, and freed after that.
 */
#pragma once

#include "gpu_state.h"

/* Starts the thread if need be, and has it serve all links to this peer. */
primuscomm_status comm_proxy_serve(comm_gpu_state *state, int32_t peer);
/* With `drains`, it first sends what the kernels have posted. */
void comm_proxy_stop(comm_gpu_state *state, bool drains);
/* Takes NULL. */
void comm_proxy_free(struct comm_proxy *proxy);
