#pragma once

#include "gpu.h"

struct primuscomm_device {
    comm_gpu *gpu; /* NULL for the CPU */
};

/* NULL for host memory. */
static inline comm_gpu *comm_gpu_of(const primuscomm_queue *queue)
{
    return queue && queue->device ? queue->device->gpu : NULL;
}
