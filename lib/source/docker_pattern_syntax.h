/* Parses Docker's two dialects of wildcards into the terms of core/wildcard.h. The caller releases
 * the pattern, also after a failure. */
#pragma once

#include "core/wildcard.h"

/* Parses the syntax of Go's filepath.Match. */
int pb_docker_name_pattern_read(const char *text, pb_wildcard *pattern);
/* A line of .dockerignore, without its `!`. Docker turns it into a regular expression, and some
 * of that syntax shows through. */
int pb_docker_path_pattern_read(const char *text, pb_wildcard *pattern);
