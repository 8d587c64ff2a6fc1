/*
 * A pip step that ships, split into several layers.
 *
 * From the bottom, they hold: what pip uninstalls; each large wheel; a few groups of small wheels;
 * the image's folders, if the wheels changed them; and what only pip can install, such as source
 * distributions.
 */
#pragma once

#include "build/packages/packages.h"

extern const pb_step_kind pb_wheel_layers_kind;

/* Handles a cached single layer from the first release. It has the same files, so the new cache
 * entry keeps its id, and steps that were built on it stay cached. Returns whether the old layer
 * itself must be used, because the wheels cannot be downloaded. */
bool pb_wheel_layers_adopt_released(pb_step *step, const json_t *record);
