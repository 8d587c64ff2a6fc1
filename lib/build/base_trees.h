/*
 * Unpacks or indexes a base's layers, as folders in the cache.
 *
 * The cache owns the folders. The caller owns the list of their paths.
 */
#pragma once

#include "build/context.h"

/* The `unpack` function of a base's step. */
int pb_base_unpack(pb_step *step);
/* Whether the cache has a folder for each layer of the base. It does not check them for damage. */
bool pb_base_is_unpacked(const pb_build *build);

/* Adds to `stack` an index of each layer: a tree with all its names, symlinks, modes and owners, in
 * which every file is empty. It stays in the cache without the layer. */
int pb_base_index(pb_build *build, const pb_base *base, pb_strings *stack);
/* Whether the base can be indexed with no download that the build would otherwise avoid. */
bool pb_base_is_available(const pb_build *build);
