/* The layers of an image's base as folders of the cache. */
#pragma once

#include "build/context.h"

/* The `unpack` of its step. */
int pb_base_unpack(pb_step *step);
/* Whether the cache has trees of it, whole or not. */
bool pb_base_is_unpacked(const pb_build *build);

/* Adds to `stack` an index of each layer: a tree with all its names, symlinks, modes and owners, in
 * which every file is empty. It stays in the cache without the layer. */
int pb_base_index(pb_build *build, const pb_base *base, pb_strings *stack);
/* Whether that takes no download that the build could do without. */
bool pb_base_is_at_hand(const pb_build *build);
