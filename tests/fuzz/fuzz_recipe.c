#include "fuzzing.h"

#include "dockerfile/dockerfile.h"
#include "recipe/matrix.h"

/* Writing it as a Dockerfile expands every template. */
FUZZ(data, size)
{
    pb_build_options options = {saved_as("app.yaml", data, size), .data_dir = "none"};
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    pb_variants variants;
    PB_TRY(pb_recipe_variants(pool, options.recipe, "none", &options.sets, NULL, &variants));
    PB_AUTO(pb_buffer) text = {0};
    return pb_dockerfile_write(&options, &text);
}
