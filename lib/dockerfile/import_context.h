/*
 * Finds files in the build context for COPY, ADD and mounts, and turns them into path sources.
 *
 * Returned strings live as long as the pb_importing. The caller releases returned lists.
 */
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

/* Follows symlinks within the context. Returns NULL if the file is absent or in .dockerignore. */
const char *pb_importing_host_path(pb_importing *self, const char *name, const char **resolved);
/* Returns the paths that match a source of COPY. */
pb_strings pb_importing_matches(pb_importing *self, const char *source);
/* Returns a pattern that matches only this name. */
const char *pb_importing_literal_pattern(pb_importing *self, const char *name);
/* Returns a host path as the recipe names it, or NULL after adding a note. */
const char *pb_importing_from_recipe(pb_importing *self, const char *path);

/* Makes a path in the context a source of the step. Returns its location as a shell word, or NULL.
 * `to` is its destination in the image. */
const char *pb_importing_local(pb_importing *self, pb_import_step *step, const char *name,
                               const char *to, const pb_strings *excluded);
/* Returns the `exclude` list for the source at `top`, from .dockerignore and --exclude. */
pb_strings pb_importing_excludes(pb_importing *self, const pb_context_entries *entries,
                                 const char *top, const pb_strings *own);
