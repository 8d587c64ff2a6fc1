/* Docker's two dialects of wildcards, read into the matcher's terms. */
#pragma once

#include "core/wildcard.h"

/* As Go's filepath.Match reads it. */
int pb_docker_name_pattern_read(const char *text, pb_wildcard *pattern);
/* A line of .dockerignore, without its `!`. Docker turns it into a regular expression, and some
 * of that syntax shows through. */
int pb_docker_path_pattern_read(const char *text, pb_wildcard *pattern);
