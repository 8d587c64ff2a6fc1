/*
 * Turns a call that enqueues on a GPU into a blocking one.
 *
 * The call runs on the group's own stream, which `own` borrows.
 */
#pragma once

#include "../src/device.h"
#include "../src/error.h"

/* `own` gets the group's stream, which from now on follows the work in the queue's. */
primuscomm_status comm_before_waiting_call(primuscomm_group *group, const primuscomm_queue *queue,
                                           primuscomm_queue *own);
primuscomm_status comm_after_waiting_call(primuscomm_group *group, const primuscomm_queue *queue);

/* Threads may share the caller's stream, and a kernel that waits in it could block the kernel that
 * it waits for. So the variable `queue` is pointed at the group's stream before `enqueue` is
 * evaluated. */
#define AND_WAIT(group, queue, enqueue)                                                            \
    (!comm_gpu_of(queue) ? (enqueue) : ({                                                          \
        primuscomm_queue own_;                                                                     \
        primuscomm_status before_ = comm_before_waiting_call(group, queue, &own_);                 \
        (queue) = &own_;                                                                           \
        before_ ?: (enqueue) ?: comm_after_waiting_call(group, queue);                             \
    }))
