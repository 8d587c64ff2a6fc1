/*
 * The state of the UCX transport. UCX is loaded only for ranks on several hosts.
 *
 * A group owns one comm_ucx, which its calling, monitor and proxy threads share under `mutex`. The
 * functions that take a comm_ucx do not lock it. `comm check` owns one for each network device.
 */
#pragma once

#include "transport.h"

#include <stdio.h>
#include <ucp/api/ucp.h>

#define FOR_EACH_UCX_FUNCTION(X)                                                                   \
    X(ucp_config_read)                                                                             \
    X(ucp_config_modify)                                                                           \
    X(ucp_config_release)                                                                          \
    X(ucp_init_version)                                                                            \
    X(ucp_context_query)                                                                           \
    X(ucp_cleanup)                                                                                 \
    X(ucp_worker_create)                                                                           \
    X(ucp_worker_destroy)                                                                          \
    X(ucp_worker_query)                                                                            \
    X(ucp_worker_release_address)                                                                  \
    X(ucp_worker_progress)                                                                         \
    X(ucp_worker_flush_nbx)                                                                        \
    X(ucp_ep_create)                                                                               \
    X(ucp_ep_close_nbx)                                                                            \
    X(ucp_ep_print_info)                                                                           \
    X(ucp_tag_send_nbx)                                                                            \
    X(ucp_tag_recv_nbx)                                                                            \
    X(ucp_tag_recv_request_test)                                                                   \
    X(ucp_request_check_status)                                                                    \
    X(ucp_request_cancel)                                                                          \
    X(ucp_request_free)                                                                            \
    X(ucs_status_string)

#define DECLARE_UCX_FUNCTION(name)                                                                 \
    __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses)                                  \
                             */

typedef struct comm_ucx {
    FOR_EACH_UCX_FUNCTION(DECLARE_UCX_FUNCTION)
    pthread_mutex_t mutex; /* around every call of UCX */
    ucp_context_h context;
    ucp_worker_h worker;
    char *addresses;
    size_t address_bytes;
    ucp_ep_h *endpoints; /* made on first use */
    atomic_bool disabled;
    comm_progress *open; /* the transfers that UCX holds */
    ucs_memory_type_t gpu_memory_type;
    _Atomic double last_busy;
    char transport[256];
} comm_ucx;

/* Loads UCX and makes a context, on one device or with NULL on those that UCX chooses. */
primuscomm_status comm_ucx_start(comm_ucx *ucx, const char *device, int32_t ranks);
/* The caller releases the address in `own`. */
primuscomm_status comm_ucx_make_worker(comm_ucx *ucx, ucp_worker_attr_t *own);
ucs_status_t comm_ucx_connect(comm_ucx *ucx, const void *address, ucp_ep_h *endpoint);
void comm_ucx_disconnect(comm_ucx *ucx, ucp_ep_h endpoint, double deadline);
/* The endpoint's transports and devices, such as "tcp/eth0". */
const char *comm_ucx_describe(comm_ucx *ucx, ucp_ep_h endpoint, char *names, size_t capacity);

primuscomm_status comm_ucx_endpoint(primuscomm_group *group, int32_t peer, ucp_ep_h *endpoint);
/* Waits for a request until the deadline, and frees it. */
void comm_ucx_await_request(comm_ucx *ucx, void *request, double deadline);
/* Takes a transfer off the open list. A nonzero deadline cancels it. Otherwise it must have
 * ended. */
void comm_ucx_end(comm_ucx *ucx, comm_progress *progress, double deadline);

primuscomm_status comm_ucx_advance(primuscomm_group *group, const primuscomm_transfer *transfer,
                                   comm_progress *progress, bool *moved);
bool comm_ucx_poll(primuscomm_group *group);
void comm_ucx_drain_progress(primuscomm_group *group);
void comm_ucx_flush(primuscomm_group *group);
