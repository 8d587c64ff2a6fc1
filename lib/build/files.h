/* The layer of the recipe's `files`. It goes from the host straight into the compressor. */
#pragma once

#include "build/context.h"

typedef struct {
    pb_step *step;      /* NULL if the recipe has no files */
    bool has_libraries; /* the linker cache must know of it */
    bool has_python_metadata;
} pb_files;

/* `packages` are the base and the shipped package steps, whose symlinks the files follow. */
int pb_files_add(pb_build *build, const pb_steps *packages, pb_files **files);
