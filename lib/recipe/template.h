/* ${{ NAME | filter }} in a recipe's text. */
#pragma once

#include "recipe/recipe.h"
#include "recipe/template_syntax.h"

/* Gives the values of a dotted name such as arch.rocm. Returns 0, or -1 with the error set. */
typedef int pb_template_lookup(const char *name, pb_strings *values, const void *context);

typedef struct {
    const pb_recipe *recipe;    /* for its vars and prefix */
    pb_template_lookup *lookup; /* NULL where dotted names have no value yet */
    const void *context;
    bool defer; /* the result is a template again, in which only prefix and arch.* are left */
} pb_template_scope;

/* Values are put in as they are, and never expanded again. The caller frees `result`. */
int pb_template_expand(const pb_template_scope *scope, pb_text text, char **result);
