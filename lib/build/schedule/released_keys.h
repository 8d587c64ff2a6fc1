/*
 * Computes the keys of format 1, under which the first release stored its results, so that old
 * caches stay usable. The key that a step gets here must never change.
 */
#pragma once

#include "build/step.h"

/* The step's inputs must be complete, and each step below must have been looked up. A step with an
 * input that the first release did not know gets a key that matches nothing. */
pb_digest pb_released_key(const pb_step *step);
/* False if the first release may have stored a wrong result: it searched layers only for whole
 * secret files, and its ccache did not notice a new compiler in one of the `needs`. For its pip
 * layer, see packages/wheel_layers.h. */
bool pb_released_result_is_usable(pb_step *step, const json_t *record);
