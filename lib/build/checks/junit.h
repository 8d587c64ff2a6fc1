/*
 * Reads test results from JUnit XML, and merges those of several files.
 *
 * The caller creates and owns `suites`, and closes the file.
 */
#pragma once

#include "core/json.h"

/* `suites` maps each suite to its cases, and each case to "passed", "failed", "skipped" or
 * "unstarted". A pass in any file replaces a failure, and a real run replaces a skip. */
typedef struct {
    json_t *suites;
    size_t cases, files_with_failures; /* before merging */
} pb_junit;

/* `folder` is the file's folder, relative to the folder of all results. It becomes the suite's
 * name, so that one test under two backends counts twice. If it is empty, the XML names the
 * suite. */
int pb_junit_read(pb_junit *results, int fd, const char *folder);
