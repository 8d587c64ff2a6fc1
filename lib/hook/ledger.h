/* Sets variables in the name of the running hook, and remembers who set what, and why. */
#pragma once

#include "hook/node.h"

/* Applies --env, which nothing changes afterwards. */
void pb_ledger_open(pb_node *node);
/* Sets a variable that is unset or empty, and that no nccl.conf sets. */
int pb_ledger_default(pb_node *node, const char *name, const char *value, const char *why);
/* Fails if another hook has forced another value, unless both are scripts. A search path that only
 * grows is no conflict. */
int pb_ledger_force(pb_node *node, const char *name, const char *value, const char *why);
/* Puts a folder at one end of a search path. */
int pb_ledger_extend(pb_node *node, const char *name, const char *folder, bool in_front,
                     const char *why);
void pb_ledger_drop(pb_node *node, const char *name, const char *why);
void pb_ledger_append_argument(pb_node *node, const char *word, const char *why);
/* A line for --explain. */
void pb_ledger_remark(pb_node *node, const char *format, ...) PB_PRINTF(2);

/* The event that gave a variable its present state, or NULL if the environment has. */
const pb_event *pb_ledger_last(const pb_node *node, const char *name);
/* A value as people may see it: quoted, or masked. `*masked`, unless NULL, says which. */
const char *pb_ledger_show(pb_node *node, const char *name, const char *value, bool *masked);
