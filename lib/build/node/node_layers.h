/* What `hooks` puts into an image: the node's program, the hooks, and the record that they read. */
#pragma once

#include "build/config.h"

#define PB_NODE_DATA "/usr/local/share/primusbuild"

/* A site's hook that no node could read fails here, before anything is built. */
int pb_node_layers_check(const pb_build *build);
/* `packages` are the base and the shipped package steps. */
int pb_node_layers_add(pb_build *build, const pb_steps *packages);
