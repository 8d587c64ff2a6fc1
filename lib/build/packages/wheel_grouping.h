/*
 * Decides which wheels get their own layer and which share one, and makes those layers on a pool of
 * threads. The grouping depends only on the wheels' names and sizes, never on a cache.
 */
#pragma once

#include "build/packages/packages.h"

/* How many layers the wheels of this pip step may take. */
size_t pb_wheel_layer_budget(const pb_step *step);
/* Builds or looks up the parts for `wheels`, which are entries of the step's pin. Adds them to
 * `parts` in the image's order. The build owns them. */
int pb_wheel_parts_obtain(pb_step *step, const json_t *wheels, json_t *layout, pb_steps *parts);
