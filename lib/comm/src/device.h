/* What a primuscomm_device is. The device owns its GPU, and primuscomm_device_close frees both. */
#pragma once

#include "gpu.h"

struct primuscomm_device {
    comm_gpu *gpu; /* NULL for the CPU */
};

/* Returns the queue's GPU, or NULL if its arrays are in host memory. */
static inline comm_gpu *comm_gpu_of(const primuscomm_queue *queue)
{
    return queue && queue->device ? queue->device->gpu : NULL;
}
