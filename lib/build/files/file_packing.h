/*
 * Packs host files into a step's layer, respecting the symlinks and folders of the steps below.
 *
 * The caller releases pb_packed_files, which deletes the tree unless it was moved into the cache.
 */
#pragma once

#include "build/files/file_list.h"

/* Adds the trees of the steps below to `stack`. If no command runs on the base, it is only
 * indexed. */
int pb_files_stack_below(pb_step *step, pb_strings *stack);

typedef struct {
    pb_layer layer;
    pb_scratch tree; /* made only if a step will run on it */
} pb_packed_files;

/* If no step is below, the layer has no entries for the parent folders of its files. */
int pb_files_pack(pb_step *step, const pb_file_entries *entries, pb_packed_files *packed);
void pb_packed_files_release(pb_packed_files *packed);
