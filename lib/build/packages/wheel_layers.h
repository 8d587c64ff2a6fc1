/* A pip step that ships. Its layers are, bottom first: what pip uninstalls; one for each large
 * wheel; a few groups of small ones; the image's folders, where those have changed them; and what
 * only pip can install, such as source distributions. */
#pragma once

#include "build/packages/packages.h"

extern const pb_step_kind pb_wheel_layers_kind;

/* Whether the first release's single layer must serve, because the wheels cannot be had. */
bool pb_wheel_layers_must_keep_released(pb_step *step);
