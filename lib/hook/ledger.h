/*
 * Sets environment variables for the running hook, and logs who set what and why.
 *
 * Every argument is copied. A returned string lives as long as the node, and a returned event until
 * the next one is logged.
 */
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
/* Adds a line to the output of --explain. */
void pb_ledger_note(pb_node *node, const char *format, ...) PB_PRINTF(2);

/* The event that last changed the variable, or NULL if it is still as it was inherited. */
const pb_event *pb_ledger_last(const pb_node *node, const char *name);
/* Quotes a value for display, and masks its secrets. `*masked`, unless NULL, says whether it had
 * any. */
const char *pb_ledger_show(pb_node *node, const char *name, const char *value, bool *masked);
