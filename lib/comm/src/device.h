#pragma once

#include "gpu.h"

struct primuscomm_device {
    comm_gpu *gpu; /* NULL for the CPU */
};
