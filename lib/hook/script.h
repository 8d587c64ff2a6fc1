/*
 * Runs the hooks that are scripts or programs, and print Primus's hook protocol.
 *
 * The text that is read into the hook belongs to the node.
 */
#pragma once

#include "hook/node.h"

/* Reads the hook's time limit, and fails if its encoding or line ends would break it. */
int pb_script_hook_read(pb_node *node, pb_hook *hook);
int pb_script_hook_run(pb_node *node, const pb_hook *hook);
