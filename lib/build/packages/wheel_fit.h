/* Wheel parts are made with no look at the image or at each other. This finds those whose files
 * would not come out as under pip, and the image's folders that they would change. */
#pragma once

#include "build/step.h"

/* Adds to `faults`, by name, why an unpacked part cannot lie on `stack` beside the others. */
int pb_wheel_fit_check(const pb_strings *stack, const pb_steps *parts, json_t *faults);
/* Returns 1 if a folder that they have in common with `stack` is not as they have it; else 0, or
 * -1. */
int pb_wheel_fit_changes_folders(const pb_strings *stack, const pb_steps *parts);
/* A part to lie over `below`, whose last `count` steps are wheel parts. It gives the folders that
 * those have in common with the image their mode, owner and attributes back. */
pb_step *pb_wheel_fit_folders_new(pb_step *whole, const pb_steps *below, size_t count);
