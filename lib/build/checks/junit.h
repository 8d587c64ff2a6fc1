/* Test results from JUnit XML. */
#pragma once

#include "core/json.h"

/* `suites` maps each suite to its cases, and each case to "passed", "failed", "skipped" or
 * "unstarted". A pass in any file replaces a failure, and a real run replaces a skip. */
typedef struct {
    json_t *suites;
    size_t cases, files_with_failures; /* before merging */
} pb_junit;

/* `folder` is that of the file, below the folder of all results. It names the suite, so that one
 * test under two backends counts twice. Where it is empty, the file names the suite. */
int pb_junit_read(pb_junit *results, int fd, const char *folder);
