/*
 * The step that packs host files, such as the recipe's `files`, straight into a layer.
 *
 * The build owns the step and the pb_files that describes it.
 */
#pragma once

#include "build/context.h"

typedef struct {
    pb_step *step;      /* NULL if there are no files */
    bool has_libraries; /* so the linker cache must be updated */
    bool has_python_metadata;
} pb_files;

/* The files respect the symlinks, modes and owners of the steps `below` and `later`, which may be
 * NULL. They are packed without waiting for `later`, and packed again if that result is wrong.
 * `entries` must outlive the build's steps. */
int pb_files_add(pb_build *build, const char *name, const pb_file_entries *entries,
                 const pb_steps *below, const pb_steps *later, pb_files **files);

extern const pb_step_kind pb_files_kind;
/* Rewrites `inputs` with the digests that the first release computed. This reads every file. */
int pb_files_describe_as_released(const pb_step *step, json_t *inputs);
