/* What ucx_setup.c and ucx_transfer.c share. */
#pragma once

#include "ucx.h"

#include <stdio.h>
#include <ucp/api/ucp.h>

#define FOR_EACH_UCX_FUNCTION(X)                                                                   \
    X(ucp_config_read)                                                                             \
    X(ucp_config_modify)                                                                           \
    X(ucp_config_release)                                                                          \
    X(ucp_init_version)                                                                            \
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
    pthread_mutex_t mutex;
    ucp_context_h context;
    ucp_worker_h worker;
    char *addresses;
    size_t address_bytes;
    ucp_ep_h *endpoints; /* made on first use */
    atomic_bool retired;
    double last_busy;
    char transport[256];
} comm_ucx;

primuscomm_status comm_ucx_endpoint(primuscomm_group *group, int32_t peer, ucp_ep_h *endpoint);
/* Waits a little for a request, and frees it. */
void comm_ucx_settle(comm_ucx *ucx, void *request, double deadline);
/* Ends the worker, with all that it was doing. */
void comm_ucx_stop(primuscomm_group *group, comm_progress *progress, size_t count);
