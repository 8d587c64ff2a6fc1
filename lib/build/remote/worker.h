/*
 * `primusbuild worker`: the Slurm job that builds one step, and the request that its driver sends.
 *
 * The caller frees the strings that are returned.
 */
#pragma once

#include "build/context.h"

/* A worker that was not killed prints this and its exit code as its last line. */
#define PB_WORKER_EXIT_LINE "primusbuild worker: exit "

/* Returns the request as NAME=VALUE for the job's environment. Other users can read a job's
 * arguments, but not its environment. */
char *pb_worker_request(const pb_step *step);
/* Returns the batch script. A node with another CPU than the driver's needs its own primusbuild. */
char *pb_worker_script(const pb_build *build);
/* Fills in `options` from the environment. Their strings point into `*request`, which the caller
 * frees afterwards. */
int pb_worker_read_request(pb_build_options *options, json_t **request);
int pb_worker_build(pb_build *build);
