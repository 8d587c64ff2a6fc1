/* --executor slurm: a step runs as a job of `primusbuild worker`, and its result comes back through
 * the shared cache. */
#pragma once

#include "build/context.h"

/* Beside the lock file; it holds the jobs' output. */
const char *pb_slurm_folder(const pb_build *build);
/* Refuses a call that cannot work, and makes an interrupt cancel the jobs. */
int pb_slurm_prepare(const pb_build *build);
bool pb_slurm_takes(const pb_step *step);
/* Runs it, or picks up the job of an earlier driver. `has_result` looks into the shared cache. */
int pb_slurm_run(pb_step *step, bool (*has_result)(pb_step *step));
