/* Hooks that are programs, and that speak Primus's protocol. */
#pragma once

#include "hook/node.h"

/* Finds its time limit, and what would keep it from running. */
int pb_script_hook_read(pb_node *node, pb_hook *hook);
int pb_script_hook_run(pb_node *node, const pb_hook *hook);
