/* A layer of files, such as the recipe's `files`. It goes from the host straight into the
 * compressor. */
#pragma once

#include "build/context.h"

typedef struct {
    pb_step *step;      /* NULL if there are none */
    bool has_libraries; /* the linker cache must know of it */
    bool has_python_metadata;
} pb_files;

/* The files respect the symlinks, modes and owners of the steps `below`, and of the `later` ones,
 * which may be NULL. They are packed without waiting for those, and again if that turns out wrong.
 * `entries` must outlive the build's steps. */
int pb_files_add(pb_build *build, const char *name, const pb_file_entries *entries,
                 const pb_steps *below, const pb_steps *later, pb_files **files);

extern const pb_step_kind pb_files_kind;
/* Rewrites the step's `inputs` with the digests of the first release, which reads every file. */
int pb_files_describe_as_released(const pb_step *step, json_t *inputs);
