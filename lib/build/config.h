/* The image's config: the base's, with the recipe's settings and the build record. */
#pragma once

#include "build/context.h"

#define PB_RECORD_LABEL "primusbuild.record"

/* Sets `settings` to a new object, for the config's member "config". It takes no step's result, so
 * its faults show before the build. */
int pb_config_settings(const pb_build *build, json_t **settings);
/* A new object: the entry of a component's step in the build record. */
json_t *pb_component_record(const pb_step *step);
/* A new object: the build record. */
json_t *pb_build_record(const pb_build *build);
/* Fills in `image` once every shipped step is identified. The base's layers come first. */
int pb_config_assemble(pb_build *build, pb_image *image);
