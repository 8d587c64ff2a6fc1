/* --gpus: makes the host's GPUs and driver available to checks, tests and `run`. */
#pragma once

#include "build/runner.h"

/* Sets `build->gpus`, which the build owns. Fails if the host has no GPU. */
int pb_gpus_find(pb_build *build);
/* These do nothing without --gpus. */
void pb_gpus_describe(pb_step *step);
int pb_gpus_mount(pb_runner *runner);
/* Runs `work` while it holds the build's GPU mutex, so that one step at a time uses the GPUs. */
int pb_gpus_run_exclusively(pb_step *step, int (*work)(pb_step *step));
