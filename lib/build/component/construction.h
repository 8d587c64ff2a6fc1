/* The order of a component's commands. */
#pragma once

#include "build/component/build_tree.h"

/* Runs them in an open job, and opens `tree` if it is not. Without `install`, a build that has a
 * compile phase ends after it. */
int pb_construct(const pb_step *component, pb_job *job, pb_build_tree *tree, bool install);
/* Readies the job for a person to run them: as they left it if they failed, else on fresh source.
 */
int pb_construction_enter(pb_step *component, pb_job *job);
