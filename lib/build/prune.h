/* `gpu.prune`: removes unneeded device code from a step's files before they become a layer. */
#pragma once

#include "build/context.h"

/* Adds the input that turns pruning on, if the recipe asks for it and the step ships. */
void pb_step_input_prune(pb_step *step);
bool pb_step_prunes(const pb_step *step);
/* If the step prunes, prunes the files under `root`, updates the packages' file lists, and notes
 * the savings in the cache entry. Each rewritten or removed path is added to `changed`. */
int pb_step_prune(pb_step *step, const char *root, pb_strings *changed);
void pb_step_print_pruned(const pb_step *step);

/* Returns a new array of the GPUs that the image is pruned for, or NULL. */
json_t *pb_pruned_for(const pb_build *build);
/* Returns 1 if pruning would change or remove the file, or if it is a package's file list; else 0,
 * or -1. */
int pb_prune_may_touch(const pb_build *build, const pb_entry *file);
