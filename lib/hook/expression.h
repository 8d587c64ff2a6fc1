/* Conditions and ${{ }} in declarative hooks. Every value is text; an unknown one is empty. */
#pragma once

#include "hook/node.h"
#include "recipe/recipe.h"

/* With `node->hook` unset these only check the syntax and the names, and probe nothing. */
int pb_expression_test(pb_node *node, pb_text condition, bool *holds);
int pb_expression_expand(pb_node *node, pb_text given, const char **text);
