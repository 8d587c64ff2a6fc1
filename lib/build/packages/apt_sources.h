/* The recipe's apt_sources, apt_keys and apt_suites, as a package step sees them. */
#pragma once

#include "build/job.h"

/* Adds them to the request of the step's pin, and fills in the step's logins. */
int pb_apt_sources_describe(pb_step *step, json_t *request);
/* Gives the job the sources and keys. */
int pb_apt_sources_inject(const pb_job *job);
pb_strings pb_apt_listed_suites(const pb_step *step);
