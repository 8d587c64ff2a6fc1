/* Turns a recipe into steps. */
#pragma once

#include "build/context.h"

/* It pins each input on its way. */
int pb_recipe_lower(pb_build *build);
