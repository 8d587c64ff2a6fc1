/*
 * Adds the steps for `hooks`: the node program, the hooks, the rebuild kits and the build record.
 */
#pragma once

#include "build/config.h"

#define PB_NODE_DATA "/usr/local/share/primusbuild"

/* Fails on a site's hook that the node program cannot load, before anything is built. */
int pb_node_layers_check(const pb_build *build);
/* `packages` are the base and the shipped package steps. */
int pb_node_layers_add(pb_build *build, const pb_steps *packages);
