/* --report: writes what a build did, as Markdown, HTML or JSON. */
#pragma once

#include "build/build.h"

/* Reports a wrong or unwritable path, before the long build starts. */
int pb_report_check(const pb_strings *paths);
/* Each file's extension chooses its format. `digest` may be NULL. In GitHub Actions, a failed
 * build's report also goes into the CI job's summary. */
int pb_report_write(const pb_strings *paths, const pb_build *build, int exit_code,
                    const char *digest);
