/* What makes a call on a GPU one that has finished when it returns. */
#pragma once

#include "../src/device.h"
#include "../src/error.h"

/* `own` gets the group's stream, which from now on follows the work in the queue's. */
primuscomm_status comm_before_waiting_call(primuscomm_group *group, const primuscomm_queue *queue,
                                           primuscomm_queue *own);
primuscomm_status comm_after_waiting_call(primuscomm_group *group, const primuscomm_queue *queue);

/* Callers of these may share a stream among threads, and a kernel that waits there would hold up
 * the one that it waits for. So `queue`, a variable, is changed for `enqueue`. */
#define AND_WAIT(group, queue, enqueue)                                                            \
    (!comm_gpu_of(queue) ? (enqueue) : ({                                                          \
        primuscomm_queue own_;                                                                     \
        primuscomm_status before_ = comm_before_waiting_call(group, queue, &own_);                 \
        (queue) = &own_;                                                                           \
        before_ ?: (enqueue) ?: comm_after_waiting_call(group, queue);                             \
    }))
