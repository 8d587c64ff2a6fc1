/* Applies the recipe's apt_sources, apt_keys and apt_suites to a package step. */
#pragma once

#include "build/runner.h"

/* Adds the sources and suites to the request of the step's pin, and fills in the step's logins. */
int pb_apt_sources_describe(pb_step *step, json_t *request);
/* Adds the sources and keys to the runner's root. They do not reach the layer. */
int pb_apt_sources_inject(const pb_runner *runner);
/* Returns a new list of the apt_suites that apply to the step. */
pb_strings pb_apt_listed_suites(const pb_step *step);
