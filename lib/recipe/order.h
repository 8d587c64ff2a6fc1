/* Orders a recipe's components by their `needs`, `after` and `uses`. Results belong to its pool. */
#pragma once

#include "recipe/recipe.h"

/* Sorts the components, keeping the written order where the graph leaves it open, and fills in
 * their index, needs and follows. */
int pb_components_order(pb_recipe *recipe);
/* On failure the error suggests the nearest name. */
int pb_component_find(const pb_recipe *recipe, const char *name, pb_component **component);
