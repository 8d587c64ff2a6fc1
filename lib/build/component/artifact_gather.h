/*
 * Copies an artifact's files out of untrusted folders, which a step or a shared cache has filled.
 *
 * Only regular files, folders, and symlinks that stay inside the copy are accepted. Owners,
 * extended attributes and special mode bits are dropped.
 */
#pragma once

#include "core/text.h"

#define PB_WILDCARDS "*?[\\"

/* Copies what `pattern` matches in the stack's folder `start` into the folder `to`, keeping paths
 * relative to `start`. Returns whether anything matched, or -1. A pattern without a wildcard is one
 * name, or empty; if it names a folder, the folder's contents are copied. */
int pb_artifact_gather(const pb_strings *stack, const char *start, const char *pattern,
                       const char *to);
/* Fails if a symlink in `dir` is dangling. */
int pb_artifact_check_links(const char *dir);
