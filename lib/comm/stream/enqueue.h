/*
 * The calls on a GPU. The caller has checked their arguments, and each only enqueues kernels.
 *
 * The arrays are borrowed until those kernels have run. Only the thread that is inside a call on
 * the group uses these.
 */
#pragma once

#include "../group/collectives.h"
#include "gpu_state.h"

/* The GPU's versions of the collectives in group/collectives.h. */
primuscomm_status comm_enqueue_allgather(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t bytes);
primuscomm_status comm_enqueue_broadcast(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t bytes, int32_t root);
primuscomm_status comm_enqueue_alltoall(const comm_call *call, const primuscomm_queue *queue,
                                        const void *from, void *to, size_t bytes);
primuscomm_status comm_enqueue_reduction(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t count,
                                         comm_reduction how, int32_t recipient);
/* Enqueues the call's transfers. */
primuscomm_status comm_enqueue_exchange(const comm_call *call, const primuscomm_queue *queue);

/* The bytes of one token's FP8 scales. */
static inline size_t comm_scale_bytes(const primuscomm_fp8_shape *cast)
{
    return sizeof(float) * ((cast->hidden + (size_t)FP8_GROUP - 1) / FP8_GROUP);
}

primuscomm_status comm_enqueue_dispatch(const comm_gpu_call *call,
                                        const primuscomm_ep_handle *handle,
                                        const primuscomm_ep_payload *payload, uint64_t *ticket);
primuscomm_status comm_enqueue_combine(const comm_gpu_call *call,
                                       const primuscomm_ep_handle *handle, const void *received,
                                       const primuscomm_row_sum *sum, void *tokens,
                                       uint64_t *ticket);
primuscomm_status comm_enqueue_deferred(const comm_gpu_call *call, uint64_t ticket);
