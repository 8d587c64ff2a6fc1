/* `gpu.prune`: what a step does to its files before they become a layer. */
#pragma once

#include "build/context.h"

/* Makes the step one that prunes, if the recipe asks for that and the step ships. */
void pb_step_input_prune(pb_step *step);
bool pb_step_prunes(const pb_step *step);
/* Prunes the files below `root` if the step does, mends the packages' lists of them, and notes
 * them in its record. `changed` gets every path that it has rewritten or removed. */
int pb_step_prune(pb_step *step, const char *root, pb_strings *changed);
void pb_step_say_pruned(const pb_step *step);

/* A new array of the GPUs that the image is pruned for, or NULL. */
json_t *pb_pruned_for(const pb_build *build);
/* Returns 1 if pruning would change or remove the file, or may have to mend it; else 0, or -1. */
int pb_prune_may_touch(const pb_build *build, const pb_entry *file);
