/*
 * Reads and runs hooks written in YAML: conditions, requirements and values, with no shell.
 *
 * A declaration and its texts are allocated from the node's pool, and are freed with the node.
 */
#pragma once

#include "hook/node.h"
#include "recipe/recipe.h"

/* `when` and `require` are conditions; all other text is a template. */
typedef struct {
    pb_text when, require, otherwise, fail, warn, note, why;
    pb_settings defaults, forced, prepended, appended;
    pb_texts drop_empty, args;
    int (*action)(pb_node *node);
} pb_declared_step;

typedef struct pb_declaration {
    pb_text about, timeout, when;
    PB_LIST(pb_declared_step) steps;
} pb_declaration;

int pb_declaration_read(pb_node *node, pb_hook *hook);
/* Returns 1 if the hook's condition does not hold. */
int pb_declaration_run(pb_node *node, const pb_hook *hook);

/* The actions that the key `do` can name. */
int pb_action_rebuild(pb_node *node);
int pb_action_health(pb_node *node);
int pb_action_bind(pb_node *node);
int pb_action_comm_check(pb_node *node);
