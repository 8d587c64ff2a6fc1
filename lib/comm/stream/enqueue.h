/* The calls on a GPU, whose arguments have been checked. Each only enqueues. */
#pragma once

#include "../group/collectives.h"
#include "gpu_state.h"

/* As their twins in group/collectives.h. */
primuscomm_status comm_enqueue_allgather(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t bytes);
primuscomm_status comm_enqueue_broadcast(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t bytes, int32_t root);
primuscomm_status comm_enqueue_alltoall(const comm_call *call, const primuscomm_queue *queue,
                                        const void *from, void *to, size_t bytes);
primuscomm_status comm_enqueue_reduction(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t count,
                                         comm_reduction how, int32_t recipient);
/* Does the call's transfers. */
primuscomm_status comm_enqueue_exchange(const comm_call *call, const primuscomm_queue *queue);

primuscomm_status comm_enqueue_dispatch(const comm_gpu_call *call,
                                        const primuscomm_ep_handle *handle,
                                        const primuscomm_ep_payload *payload, uint64_t *ticket);
primuscomm_status comm_enqueue_combine(const comm_gpu_call *call,
                                       const primuscomm_ep_handle *handle, const void *received,
                                       const primuscomm_row_sum *sum, void *tokens,
                                       uint64_t *ticket);
primuscomm_status comm_enqueue_deferred(const comm_gpu_call *call, uint64_t ticket);
