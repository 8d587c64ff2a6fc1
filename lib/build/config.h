/* Computes the settings in the image's config: those of the base, overridden by the recipe's. */
#pragma once

#include "build/context.h"

#define PB_RECORD_LABEL "primusbuild.record"
#define PB_NODE_PROGRAM "/usr/local/bin/primusbuild"

/* Sets `settings` to a new object for the config's member "config". The caller frees it, after a
 * failure too. It needs no step's result, so errors show before the build. */
int pb_config_settings(const pb_build *build, json_t **settings);
/* Whether the image gets a build record. A Dockerfile's image gets none unless it has hooks, so
 * that its config is the one that Docker would write. */
bool pb_config_has_build_record(const pb_build *build);
