/* The image's config: the base's, with the recipe's settings. */
#pragma once

#include "build/context.h"

#define PB_RECORD_LABEL "primusbuild.record"
#define PB_NODE_PROGRAM "/usr/local/bin/primusbuild"

/* Sets `settings` to a new object, for the config's member "config". It takes no step's result, so
 * its faults show before the build. */
int pb_config_settings(const pb_build *build, json_t **settings);
/* A Dockerfile's config is the one that Docker would give, unless hooks are asked for. */
bool pb_config_has_record(const pb_build *build);
