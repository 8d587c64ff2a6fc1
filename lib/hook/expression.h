/*
 * Evaluates conditions and ${{ }} in YAML hooks. Every value is text, and an unknown one is empty.
 *
 * An expanded text belongs to the node.
 */
#pragma once

#include "hook/node.h"
#include "recipe/recipe.h"

/* While `node->hook` is NULL, these only check the syntax and the names of facts, and run no
 * probe. */
int pb_expression_test(pb_node *node, pb_text condition, bool *holds);
int pb_expression_expand(pb_node *node, pb_text given, const char **text);
