/* The ledger, for programs and for people. */
#pragma once

#include "hook/node.h"

/* To stdout, in the format that the options name. */
int pb_print_changes(pb_node *node);
/* A shell script of comments and exports, so that an eval of it does no harm. */
void pb_explain(pb_node *node, FILE *stream);
