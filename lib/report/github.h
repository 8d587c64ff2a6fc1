/* What a failed build shows in a job of GitHub Actions. Elsewhere these do nothing. */
#pragma once

#include "build/build.h"

/* From now on, each error that is printed is kept for an annotation. */
void pb_github_watch(void);
/* Prints those that were kept. With the build, which may be NULL, a step's error gets its line. */
void pb_github_annotate(const pb_build *build);

/* The file of the job's summary, or NULL. */
const char *pb_github_summary_path(void);
/* A failure is only a warning. */
void pb_github_add_to_summary(const char *title, const json_t *blocks);
