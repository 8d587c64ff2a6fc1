/*
 * Shows a failed build in GitHub Actions, as annotations and in the CI job's summary.
 *
 * Errors are collected from any thread, under a mutex. Outside GitHub Actions nothing is collected.
 */
#pragma once

#include "build/build.h"

/* From now on, each error that is printed is kept for an annotation. */
void pb_github_watch(void);
/* Prints the collected errors. If `build` is not NULL, a step's error gets its line in the
 * recipe. */
void pb_github_annotate(const pb_build *build);

/* Returns the file of the CI job's summary, or NULL outside GitHub Actions. */
const char *pb_github_summary_path(void);
/* Call this only if there is such a file. A failure to write is only a warning. */
void pb_github_add_to_summary(const char *title, const json_t *blocks);
