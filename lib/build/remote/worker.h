/* The job that builds one step on a node, and the order that its driver gives it. */
#pragma once

#include "build/context.h"

/* With the exit code, it is the last line of a worker that was not killed. */
#define PB_WORKER_FAREWELL "primusbuild worker: exit "

/* NAME=VALUE for the job's environment, which unlike its arguments no other user can read. */
char *pb_worker_order(const pb_step *step);
/* The batch script. A node with another CPU than ours needs a program of its own. */
char *pb_worker_script(const pb_build *build);
/* Fills in `options` from the environment. Their texts belong to `*order`. */
int pb_worker_read_order(pb_build_options *options, json_t **order);
int pb_worker_build(pb_build *build);
