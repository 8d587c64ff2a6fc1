/* What makes an image depend on an order that the recipe leaves open. */
#pragma once

#include "build/context.h"

/* Fails if two unordered components write or delete one path differently, or if one changes
 * packages that it did not see. They must be unpacked. */
int pb_merge_check(const pb_build *build);
