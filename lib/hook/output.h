/* Prints the ledger's changes, for programs and for people. The stream stays the caller's. */
#pragma once

#include "hook/node.h"

/* Prints to stdout, in the format that the options name. */
int pb_print_changes(pb_node *node);
/* Prints a shell script of comments and exports, so that an `eval` of it does no harm. */
void pb_explain(pb_node *node, FILE *stream);
