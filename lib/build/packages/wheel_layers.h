/* A pip step that ships. Its layers are, bottom first: what pip uninstalls; one for each large
 * wheel; a few groups of small ones; the image's folders, where those have changed them; and what
 * only pip can install, such as source distributions. */
#pragma once

#include "build/packages/packages.h"

extern const pb_step_kind pb_wheel_layers_kind;

/* Takes note of the first release's single layer. It has the same files, so the new record keeps
 * its id, and what was built on it is still found. Returns whether it must serve itself, because
 * the wheels cannot be had. */
bool pb_wheel_layers_meet_released(pb_step *step, const json_t *record);
