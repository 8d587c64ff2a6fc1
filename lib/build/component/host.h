/*
 * The steps of `install`: components that are built on the host, one after another, into a prefix.
 *
 * The build owns the steps.
 */
#pragma once

#include "build/sources/sources.h"

int pb_host_add_steps(pb_build *build, const pb_source_sets *sources,
                      int (*check_also)(pb_step *trial));
/* Adds the user's variables that are in no key, and the search paths of the prefix. */
void pb_host_complete_environment(pb_runner *runner);

/* Sets `current` if the prefix holds every component as the recipe now describes it. Builds
 * nothing. */
int pb_host_is_current(pb_build *build, bool *current);
/* Removes each file from the prefix that none of `steps` has installed. */
int pb_host_prune(const pb_build *build, const pb_steps *steps);
