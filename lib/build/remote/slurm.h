/*
 * --executor slurm: runs a step as a Slurm job of `primusbuild worker`. The result comes back
 * through the shared cache.
 *
 * The process that submits the jobs is the driver. Each job is followed by its step's thread.
 */
#pragma once

#include "build/context.h"

/* Returns the folder for the jobs' output, beside the lock file. It lives as long as the build. */
const char *pb_slurm_folder(const pb_build *build);
/* Rejects options that cannot work on Slurm, and makes SIGINT and SIGTERM cancel the jobs. */
int pb_slurm_prepare(const pb_build *build);
/* Whether the step is to run as a Slurm job. */
bool pb_slurm_takes(const pb_step *step);
/* Submits the step, or attaches to an earlier driver's job, and waits for it. `has_result` looks in
 * the shared cache. */
int pb_slurm_run(pb_step *step, bool (*has_result)(pb_step *step));
