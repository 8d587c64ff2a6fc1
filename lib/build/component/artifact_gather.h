/* Copies an artifact's files out of folders that a step, or a shared cache, has filled. Only plain
 * files, folders and symlinks that stay inside the copy pass. Owners, attributes and special modes
 * are dropped. */
#pragma once

#include "core/text.h"

#define PB_WILDCARDS "*?[\\"

/* Adds what `pattern` matches in the stack's folder `start` to the folder `to`, under its path from
 * `start`. Returns whether anything matched, or -1. A pattern without a wildcard is one name or
 * empty, and if it names a folder gives its contents. */
int pb_artifact_gather(const pb_strings *stack, const char *start, const char *pattern,
                       const char *to);
/* Fails unless each symlink in that folder leads to something in it. */
int pb_artifact_check_links(const char *dir);
