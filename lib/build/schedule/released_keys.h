/* The keys of format 1, under which the caches of the first release hold their results. What these
 * functions give for a step must never change. */
#pragma once

#include "build/step.h"

/* The step's inputs must be complete, and each step below must have been looked up. A step with an
 * input that the release did not know gets a key that it never used. */
pb_digest pb_released_key(const pb_step *step);
/* False where that release may have stored a wrong result: it searched layers for whole secret
 * files only, and its ccache did not notice a new compiler in a component that is needed. For its
 * pip layer, see packages/wheel_layers.h. */
bool pb_released_result_serves(pb_step *step, const json_t *record);
