/* The files of the context, for COPY, ADD and mounts. */
#pragma once

#include "dockerfile/importing.h"

typedef struct {
    const char *path; /* from the source's top */
    mode_t mode;
    ssize_t parent; /* its index, or -1 */
    bool is_kept;
    bool is_own; /* it is the recipe that is being written */
} pb_context_entry;

typedef PB_LIST(pb_context_entry) pb_context_entries;

/* Follows symlinks within the context. NULL if there is nothing, or .dockerignore hides it. */
const char *pb_importing_host_path(pb_importing *self, const char *name, const char **resolved);
/* The paths that fit a source of COPY. */
pb_strings pb_importing_matches(pb_importing *self, const char *source);
/* A pattern that fits this name alone. */
const char *pb_importing_literal_pattern(pb_importing *self, const char *name);
/* A host's path as the recipe names it, or NULL with a note. */
const char *pb_importing_from_recipe(pb_importing *self, const char *path);

/* Makes one of those paths a source of the step, and returns where it lies as a shell word, or
 * NULL. `to` is its place in the image. */
const char *pb_importing_local(pb_importing *self, pb_import_step *step, const char *name,
                               const char *to, const pb_strings *excluded);
/* The `exclude` of the source at `top`, from .dockerignore and the patterns of --exclude. */
pb_strings pb_importing_excludes(pb_importing *self, const pb_context_entries *entries,
                                 const char *top, const pb_strings *own);
