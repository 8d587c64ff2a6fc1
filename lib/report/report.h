/* --report: what a build did, for someone who was not there. */
#pragma once

#include "build/build.h"

/* Finds what can be known to fail before a long build. */
int pb_report_check(const pb_strings *paths);
/* The name's ending chooses the form. `digest` may be NULL. A failed build's report also goes into
 * the summary of a GitHub job. */
int pb_report_write(const pb_strings *paths, const pb_build *build, int exit_code,
                    const char *digest);
