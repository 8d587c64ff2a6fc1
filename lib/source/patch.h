/* Applies patches with GNU patch. */
#pragma once

#include "core/text.h"

typedef struct {
    const char *name; /* for messages */
    const pb_buffer *text;
    int strip; /* -1 to find it */
} pb_patch_job;

/* Reads a patch file, which may be compressed. */
int pb_patch_read(const char *path, pb_buffer *text);
/* Fails if a hunk fails or nothing changes. Offsets and fuzz are reported, and everything that
 * patch printed is added to `log`. `scratch` is a folder outside the tree. */
int pb_patch_apply(const pb_patch_job *job, const char *tree, const char *scratch, pb_buffer *log);
