/* Components built on the host, one after another, into one folder. */
#pragma once

#include "build/sources/sources.h"

int pb_host_add_steps(pb_build *build, const pb_source_sets *sources,
                      int (*check_also)(pb_step *trial));
/* Adds the user's other variables, and the paths of what the folder holds so far. */
void pb_host_complete_environment(pb_job *job);

/* Whether the folder holds every component as the recipe now has it. Builds nothing. */
int pb_host_is_current(pb_build *build, bool *current);
/* Removes from the folder what none of `steps` has put there. */
int pb_host_prune(const pb_build *build, const pb_steps *steps);
