/*
 * The variable that tells a nested `hook run` what has already been done for this task on this
 * node.
 *
 * Its words are a hash of the task, a hash of each hook that has run, and NAME=HASH for each
 * default. Returned text belongs to the node.
 */
#pragma once

#include "hook/node.h"

#define PB_MARKER "PRIMUSBUILD_HOOKS_DONE"

/* Unsets the marker and its run's defaults if `afresh` is set, or if the marker belongs to another
 * task. That happens when srun passes a batch script's variables to other nodes. */
void pb_marker_read(pb_node *node, bool afresh);
/* With `all`, every hook counts as done, so that a hook may call primusbuild itself. */
const char *pb_marker_text(pb_node *node, bool all);
/* Whether an earlier run has given the variable its value, as a default. */
bool pb_marker_has_default(pb_node *node, const char *name);
bool pb_marker_has_hook(pb_node *node, const pb_hook *hook);
