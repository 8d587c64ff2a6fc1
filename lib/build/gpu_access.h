/* --gpus: the host's GPUs and driver, for checks and tests. */
#pragma once

#include "build/job.h"

/* Fills in the build's list, and fails if the host has none. */
int pb_gpus_find(pb_build *build);
/* These do nothing without --gpus. */
void pb_gpus_describe(pb_step *step);
int pb_gpus_hand_over(pb_job *job);
/* Runs `work` when no other step uses the GPUs. */
int pb_gpus_take_turn(pb_step *step, int (*work)(pb_step *step));
