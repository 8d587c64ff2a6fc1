/* What makes an image depend on an order that the recipe leaves open. */
#pragma once

#include "build/context.h"

/* Fails if two unordered components write or delete one path differently. They must be unpacked. */
int pb_merge_check(const pb_build *build);
