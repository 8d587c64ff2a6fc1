/* Applies patches: git's as `git am` does, and plain ones as GNU patch does. The build and the
 * rebuild at launch share this code, which runs no other program for a unified diff. A pb_patch_job
 * borrows all that it points to. */
#pragma once

#include "core/text.h"

typedef struct {
    const char *name; /* for messages */
    const pb_buffer *text;
    int strip;          /* -1 to find it */
    const char *subdir; /* where in the tree it applies; may be NULL */
} pb_patch_job;

/* Reads a patch file, which may be compressed. */
int pb_patch_read(const char *path, pb_buffer *text);
/* Fails if a hunk fails or nothing changes. Offsets and fuzz are reported, and an account of the
 * work is added to `log`. `scratch` is a folder outside the tree. */
int pb_patch_apply(const pb_patch_job *job, const char *tree, const char *scratch, pb_buffer *log);
/* True if the patch joins several of git's diffs in a way that `git am` cannot take apart. */
bool pb_patch_joins_commits(const pb_buffer *text);
