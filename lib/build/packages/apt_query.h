/* Questions to the apt of a job that is choosing versions, after `apt-get update`. */
#pragma once

#include "build/job.h"

/* Returns the exit status, or -1. The output stays out of the log, whose end a failure shows. */
int pb_apt_query(pb_job *job, const pb_strings *argv, pb_buffer *output);
/* Adds the version that apt would take for each of `names` to `versions`, if it has one. */
int pb_apt_find_candidates(pb_job *job, const pb_strings *names, json_t *versions);
/* Replaces `*version` by `kept`, which may be NULL, if the suite still has that. */
int pb_apt_keep_in_suite(pb_job *job, const char *name, const char *suite, const char *kept,
                         const char **version);
