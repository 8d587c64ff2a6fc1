/* The command line: a table of verbs, and a table of the flags that they share. */
#pragma once

#include "build/build.h"

typedef struct {
    pb_build_options build;
    bool json, allow_ptx;
    const char *step, *prefix, *ref, *base;
    pb_strings ignore;
    pb_strings operands;
} pb_arguments;

enum {
    PB_IMAGE = 1,
    PB_LOCK = 2,
    PB_FETCH = 4,
    PB_PLAN = 8,
    PB_RUN = 16,
    PB_INSTALL = 32,
    PB_VERIFY = 64,
    PB_INIT = 128
};

/* Returns the exit code. */
typedef int pb_verb_function(pb_arguments *arguments);

typedef struct {
    const char *name;
    unsigned id;
    pb_verb_function *run;
    const char *usage, *summary;
} pb_verb;

pb_verb_function pb_verb_image, pb_verb_lock, pb_verb_fetch, pb_verb_plan, pb_verb_run;
pb_verb_function pb_verb_install, pb_verb_verify, pb_verb_init;

/* Returns 1 after printing the verb's help. */
int pb_arguments_parse(pb_arguments *arguments, const pb_verb *verb, const char *const *words);
void pb_arguments_release(pb_arguments *arguments);
void pb_print_json(const json_t *value);
/* Ends a verb that builds: prints `product`, or JSON with it under `key`, and writes the reports.
 */
int pb_conclude(const pb_arguments *arguments, pb_build *build, int outcome, const char *key,
                const char *product);
