/* The first step of every image. */
#pragma once

#include "build/context.h"

enum { PB_PARALLEL_PULLS = 4 };

/* Pins the base, reads its config, and adds its step. `pin_id` names the pinned content in the same
 * way on every host; it stays empty if a dry build leaves the base unpinned. */
int pb_base_add(pb_build *build, pb_digest *pin_id);
int pb_base_add_debian(pb_build *build, pb_digest *pin_id);
/* Adds to the pending error how to move the pin, if its content is gone. */
int pb_base_failure(const pb_build *build);
