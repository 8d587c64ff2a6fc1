/*
 * Opens runners for a recipe's steps, and turns their changes into layers.
 *
 * The caller releases the runner, after a failure too.
 */
#pragma once

#include "build/runner.h"

/* Opens a runner on the steps `below`, with the base's variables. The linker cache and dpkg's
 * status cover all of those steps. */
int pb_runner_open(pb_runner *runner, pb_step *step, const pb_steps *below);
/* The same, but it does not update the linker cache. */
int pb_runner_open_without_ldconfig(pb_runner *runner, pb_step *step, const pb_steps *below);
/* Gives the runner the host's network, proxies and trusted certificates. */
int pb_runner_enable_network(pb_runner *runner);
/* Runs ldconfig, if the root has it. */
int pb_runner_ldconfig(pb_runner *runner, bool make_symlinks);

/* Normalises the runner's changes, and stores them as the step's result. */
int pb_runner_commit(pb_runner *runner, const pb_layer_rules *rules);
/* The last parts of pb_runner_commit, for a folder that is already normalised. `find` may be
 * NULL. */
void pb_step_note_form(pb_step *step, const pb_normal_form *form);
int pb_step_pack(pb_step *step, const char *dir, pb_normal_form *form, pb_deflated_finder *find,
                 void *context);
