/*
 * Finds conflicts between wheel layers, and between them and the image.
 *
 * Each wheel layer is made without seeing the image or the other layers. So its files may differ
 * from what pip would install, and it may reset the mode of a folder in the image.
 */
#pragma once

#include "build/step.h"

/* Adds the reason to `faults`, by step name, for each unpacked part that has a conflict. */
int pb_wheel_conflicts_find(const pb_strings *stack, const pb_steps *parts, json_t *faults);
/* Returns 1 if the parts would change the metadata of a folder in `stack`; else 0, or -1. */
int pb_wheels_change_folders(const pb_strings *stack, const pb_steps *parts);
/* Returns a part, owned by the build, that restores the mode, owner and attributes of those
 * folders. It goes on top of `below`, whose last `count` steps are wheel parts. */
pb_step *pb_wheel_folders_part_new(pb_step *whole, const pb_steps *below, size_t count);
