/* Chooses how many steps run at once, and each component's JOBS, from the cores and the memory. */
#pragma once

#include "build/runner.h"

/* How many steps run side by side on this host. */
int pb_parallel_steps(const pb_build *build);
uint64_t pb_memory_per_job(const pb_step *component);
/* Sets JOBS, MAX_JOBS and CMAKE_BUILD_PARALLEL_LEVEL, unless the recipe sets them. */
void pb_parallelism_set(const pb_step *component, pb_runner *runner);
