/* The variable by which a nested call knows what has been done for this task on this node. It holds
 * words: a hash of the task, one of each hook that has run, and NAME=HASH for each default. */
#pragma once

#include "hook/node.h"

#define PB_MARKER "PRIMUSBUILD_HOOKS_DONE"

/* If the marker is another task's, as when srun carries a batch script's variables to other nodes,
 * or if `afresh`, this takes it and that run's defaults away. */
void pb_marker_read(pb_node *node, bool afresh);
/* With `all`, every hook counts as done, so that a hook may call primusbuild itself. */
const char *pb_marker_text(pb_node *node, bool all);
/* Whether an earlier run has given the variable its value, as a default. */
bool pb_marker_has_default(pb_node *node, const char *name);
bool pb_marker_has_hook(pb_node *node, const pb_hook *hook);
