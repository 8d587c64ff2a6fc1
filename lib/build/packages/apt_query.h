/*
 * Queries apt while versions are being resolved. `apt-get update` must have run in the runner.
 *
 * The caller owns the buffers and objects that get the answers.
 */
#pragma once

#include "build/runner.h"

/* Returns the exit status, or -1. The output is kept out of the log, because an error quotes the
 * log's end. */
int pb_apt_query(pb_runner *runner, const pb_strings *argv, pb_buffer *output);
/* Adds the version that apt would take for each of `names` to `versions`, if it has one. */
int pb_apt_find_candidates(pb_runner *runner, const pb_strings *names, json_t *versions);
/* Points `*version` at `kept`, which may be NULL, if the suite still has that version. */
int pb_apt_keep_in_suite(pb_runner *runner, const char *name, const char *suite, const char *kept,
                         const char **version);
