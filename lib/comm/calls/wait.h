/* What makes a call on a GPU one that has finished when it returns. */
#pragma once

#include "../src/device.h"
#include "../src/error.h"

primuscomm_status comm_before_waiting_call(primuscomm_group *group, const primuscomm_queue *queue);
primuscomm_status comm_after_waiting_call(primuscomm_group *group, const primuscomm_queue *queue);

#define AND_WAIT(group, queue, enqueue)                                                            \
    (!comm_gpu_of(queue) ? (enqueue) : comm_before_waiting_call(group, queue) ?: (enqueue) ?: comm_after_waiting_call(group, queue))
