/* What a component's failed commands left, kept for `run --step`: its build tree, its changes to
 * the image and to /tmp, and its variables. The component's next build removes it. */
#pragma once

#include "build/component/build_tree.h"

/* Moves it all from `job` to beside `tree`. `prepared` are the variables that the job had before
 * its first command. Returns whether it is kept, and leaves the pending error alone. */
bool pb_failed_tree_keep(pb_build_tree *tree, pb_job *job, const pb_strings *prepared);

/* Lays it into an open job, if the component's inputs are still those of the failure. Returns 1 if
 * so, and adds the variables to `env`; else 0, or -1. The job's own changes do not reach it. */
int pb_failed_tree_enter(pb_step *component, pb_job *job, pb_strings *env);
