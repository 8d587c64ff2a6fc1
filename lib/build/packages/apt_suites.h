/* apt_suites: more suites of the base's mirror. A suite gives only the packages that ask for it as
 * NAME/SUITE, and those of their dependencies that the base's own suite cannot give. */
#pragma once

#include "build/job.h"

typedef struct {
    pb_strings asked;  /* the suites that some package asks for */
    pb_strings added;  /* those that the base's sources lack */
    pb_strings askers; /* NAME=VERSION for each NAME/SUITE */
} pb_apt_suites;

void pb_apt_suites_release(pb_apt_suites *suites);
/* What follows the slash of NAME/SUITE, or NULL. */
const char *pb_apt_suite_of(const char *request);
/* Gives the job the sources of those of the `listed` suites that `requests` ask for. */
int pb_apt_suites_add(pb_apt_suites *suites, const pb_job *job, const pb_strings *listed,
                      const pb_strings *requests);
/* After `apt-get update`: gives each NAME/SUITE in `requests` its version, finds what those need,
 * keeping to `versions` where it can, and leaves preferences that bar all else of the suites. If
 * they cannot be installed at all, the caller's own run of apt says why. */
int pb_apt_suites_confine(pb_apt_suites *suites, pb_job *job, json_t *versions,
                          pb_strings *requests);
