/* Makes NVIDIA's wheels usable as a CUDA toolkit, whose usual layout they do not have. */
#pragma once

#include "build/runner.h"

/* If the runner has no other toolkit, makes one of symlinks outside the image, and sets
 * CUDA_HOME. */
int pb_cuda_wheels_set_up(pb_runner *runner);
