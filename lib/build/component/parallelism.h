/* How many compilers a component may run at once. */
#pragma once

#include "build/job.h"

/* How many steps run side by side on this host. */
int pb_parallel_steps(const pb_build *build);
uint64_t pb_memory_per_job(const pb_step *component);
/* Sets JOBS and its other spellings, unless the recipe has. */
void pb_parallelism_set(const pb_step *component, pb_job *job);
