/* Finds conflicts between layers whose order the recipe leaves open. */
#pragma once

#include "build/context.h"

/* Fails if two unordered components write or delete one path differently, or if a component changes
 * files of packages that it did not build on. All shipped steps must be unpacked. */
int pb_merge_check(const pb_build *build);
