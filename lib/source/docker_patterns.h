/* Docker's path patterns: those of .dockerignore, and of COPY's sources and --exclude. Paths have
 * no leading slash. The caller frees compiled patterns, and threads may share them. */
#pragma once

#include "core/text.h"

typedef struct pb_docker_patterns pb_docker_patterns;

/* The patterns of a .dockerignore file, without its comments. It adds to `patterns`. A file that
 * does not exist has none; one above 1 MiB is an error. */
int pb_dockerignore_read(const char *path, pb_strings *patterns);
int pb_docker_patterns_compile(const pb_strings *patterns, pb_docker_patterns **result);
void pb_docker_patterns_free(pb_docker_patterns *self);
PB_DEFINE_CLEANUP(pb_docker_patterns, pb_docker_patterns_free)

/* Whether the last pattern that fits the path, or a folder above it, is one without `!`. As in
 * BuildKit, a pattern passes from a folder to what is in it only if it changed the folder's
 * verdict. Safe to call from several threads. */
bool pb_docker_patterns_match(const pb_docker_patterns *self, const char *path);
/* Whether a `!` pattern could include something below this excluded folder again. */
bool pb_docker_patterns_may_reinclude(const pb_docker_patterns *self, const char *folder);

/* Go's filepath.Match on one name: 1 if it fits, else 0, or -1 for a malformed pattern. */
int pb_docker_name_match(const char *pattern, const char *name);
