/*
 * The step that makes one layer from some wheels. Its key has only those wheels and the
 * interpreter's layout, so every recipe and base with the same ones shares it.
 *
 * The build owns the step, which keeps references to `wheels` and `layout`.
 */
#pragma once

#include "build/packages/packages.h"

/* `wheels` are entries of the pin of `whole`, and `layout` comes from python/pb_layout.py. If only
 * pip can install the wheels, the cache entry has the reason in `unfit`, and no layer. */
pb_step *pb_wheel_part_new(pb_step *whole, const char *name, json_t *wheels, json_t *layout);
const json_t *pb_wheel_part_wheels(const pb_step *part);
