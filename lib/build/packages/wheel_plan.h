/* Which wheels get a layer to themselves and which share one, and the order in which those are
 * made. The layers depend only on the wheels' names and sizes, never on what a cache holds. */
#pragma once

#include "build/packages/packages.h"

/* How many layers the wheels of this pip step may take. */
size_t pb_room_for_wheels(const pb_step *step);
/* Makes or finds the parts for `wheels`, which are entries of the step's pin, side by side. Adds
 * them to `parts` in the image's order. */
int pb_wheel_parts_obtain(pb_step *step, const json_t *wheels, json_t *layout, pb_steps *parts);
