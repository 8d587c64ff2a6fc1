/* Lowers a recipe to steps, which the build owns. */
#pragma once

#include "build/context.h"

/* Pins each input as it goes. Resolving packages may build the steps below them. */
int pb_recipe_lower(pb_build *build);
