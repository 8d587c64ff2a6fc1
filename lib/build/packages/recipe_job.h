/*
 * Opens runners for a recipe's steps, and turns their changes into layers.
 *
 * The caller releases the runner, after a failure too.
 */
#pragma once

#include "build/job.h"

/* Opens a runner on the steps `below`, with the base's variables. The linker cache and dpkg's
 * status cover all of those steps. */
int pb_job_open(pb_job *job, pb_step *step, const pb_steps *below);
/* The same, but it does not update the linker cache. */
int pb_job_open_unlinked(pb_job *job, pb_step *step, const pb_steps *below);
/* Gives the runner the host's network, proxies and trusted certificates. */
int pb_job_connect(pb_job *job);
/* Runs ldconfig, if the root has it. */
int pb_job_link_libraries(pb_job *job, bool make_symlinks);

/* Normalises the runner's changes, and stores them as the step's result. */
int pb_job_commit(pb_job *job, const pb_layer_rules *rules);
/* The last parts of pb_runner_commit, for a folder that is already normalised. `find` may be
 * NULL. */
void pb_step_note_form(pb_step *step, const pb_normal_form *form);
int pb_step_pack(pb_step *step, const char *dir, pb_normal_form *form, pb_deflated_finder *find,
                 void *context);
/* Adds the device code under `root`, and the libraries that are needed, to the step's cache
 * entry. */
int pb_step_scan(pb_step *step, const char *root);
