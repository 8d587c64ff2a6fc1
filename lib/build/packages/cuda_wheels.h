/* NVIDIA's wheels hold a CUDA toolkit, but not in the shape that builds expect. */
#pragma once

#include "build/job.h"

/* If they are the job's only toolkit, lays them out as one, outside the image. */
int pb_cuda_wheels_set_up(pb_job *job);
