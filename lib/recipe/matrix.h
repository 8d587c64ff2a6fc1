/* `matrix` and `when`, which make several images from one recipe. Variants belong to the pool. */
#pragma once

#include "recipe/recipe.h"
#include "recipe/yaml.h"

typedef struct {
    const char *name;
    PB_LIST(const char *) sets; /* VAR=VALUE */
    const char *arch;           /* NULL without such an axis */
} pb_variant;

typedef PB_LIST(pb_variant) pb_variants;

/* Lists the variants; a recipe without a matrix has none. An axis that `sets` or `arch` names is
 * narrowed to that one value. */
int pb_recipe_variants(pb_pool *pool, const char *name, const char *shipped_dir,
                       const pb_strings *sets, const char *arch, pb_variants *variants);
int pb_matrix_expand(pb_recipe *recipe, const pb_yaml *matrix, const pb_strings *sets,
                     const char *arch, pb_variants *variants);
/* Returns a copy of `path` with the variant's name before its extension. `variant` may be NULL. */
char *pb_variant_path(const char *path, const char *variant);

/* Sets a bool, which is true if the component is left out. */
int pb_decode_when(pb_recipe *recipe, const pb_yaml *node, void *field);
int pb_components_leave_out(pb_recipe *recipe);
