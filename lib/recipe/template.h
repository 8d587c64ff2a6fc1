/* Expands ${{ NAME | filter }} in a recipe's text. A scope borrows all that it points to. */
#pragma once

#include "recipe/recipe.h"
#include "recipe/template_syntax.h"

/* Gives the values of a dotted name such as arch.rocm. Returns 0, or -1 with the error set. */
typedef int pb_template_lookup(const char *name, pb_strings *values, const void *context);

typedef struct {
    const pb_recipe *recipe;    /* for its vars and prefix */
    pb_template_lookup *lookup; /* NULL where dotted names have no value yet */
    const void *context;
    bool defer; /* leave prefix and arch.* unexpanded, for a later pass */
} pb_template_scope;

/* Values are put in as they are, and never expanded again. The caller frees `result`. */
int pb_template_expand(const pb_template_scope *scope, pb_text text, char **result);
