/* The command line: a table of verbs, and a table of the flags that they share. */
#pragma once

#include "build/build.h"

typedef struct {
    pb_build_options build;
    bool json;
    const char *step;
    const char *const *command; /* what follows the flags; never NULL */
} pb_arguments;

enum { PB_IMAGE = 1, PB_LOCK = 2, PB_FETCH = 4, PB_PLAN = 8, PB_RUN = 16 };

typedef struct {
    const char *name;
    unsigned id;
    /* Gets a build that may have failed to open, as `opened` says. Returns the exit code. */
    int (*run)(pb_build *build, int opened, const pb_arguments *arguments);
    const char *operands, *summary;
} pb_verb;

int pb_verb_image(pb_build *build, int opened, const pb_arguments *arguments);
int pb_verb_lock(pb_build *build, int opened, const pb_arguments *arguments);
int pb_verb_fetch(pb_build *build, int opened, const pb_arguments *arguments);
int pb_verb_plan(pb_build *build, int opened, const pb_arguments *arguments);
int pb_verb_run(pb_build *build, int opened, const pb_arguments *arguments);

/* Returns 1 after printing the verb's help. */
int pb_arguments_parse(pb_arguments *arguments, const pb_verb *verb, const char *const *words);
void pb_arguments_release(pb_arguments *arguments);
void pb_print_json(const json_t *value);
