/* A layer of files, such as the recipe's `files`. It goes from the host straight into the
 * compressor. */
#pragma once

#include "build/context.h"

typedef struct {
    pb_step *step;      /* NULL if there are none */
    bool has_libraries; /* the linker cache must know of it */
    bool has_python_metadata;
} pb_files;

/* The files follow the symlinks of the steps `below`. `entries` must outlive the build's steps. */
int pb_files_add(pb_build *build, const char *name, const pb_file_entries *entries,
                 const pb_steps *below, pb_files **files);
