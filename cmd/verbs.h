/* The command line: a table of verbs, and a table of the flags that they share. */
#pragma once

#include "build/build.h"
#include "gpu/device_code.h"
#include "hook/hook.h"

typedef struct {
    pb_build_options build;
    pb_hook_options node;
    bool json, allow_ptx;
    const char *step, *prefix, *ref, *base;
    pb_strings ignore;
    pb_strings operands;
    pb_strings inherited; /* the words of PRIMUSBUILD_HOOK_FLAGS */
} pb_arguments;

enum {
    PB_IMAGE = 1,
    PB_LOCK = 2,
    PB_FETCH = 4,
    PB_PLAN = 8,
    PB_RUN = 16,
    PB_INSTALL = 32,
    PB_VERIFY = 64,
    PB_INIT = 128,
    PB_HOOK_RUN = 256,
    PB_HOOK_LIST = 512,
    PB_HOOK_FACTS = 1024,
    PB_BIND = 2048,
    PB_COMM = 4096,
};

/* Returns the exit code. */
typedef int pb_verb_function(pb_arguments *arguments);

typedef struct {
    const char *name;
    unsigned id;
    pb_verb_function *run;
    const char *usage, *summary;
} pb_verb;

typedef struct {
    const pb_verb *items;
    size_t count;
} pb_verbs;

/* The builder and the node's static program each define these. */
extern const pb_verbs pb_builder_verbs;
extern const char pb_introduction[];
int pb_run_builder_verb(const pb_verb *verb, pb_arguments *arguments);
int pb_scan_named_image(const pb_scan *scan, const pb_build_options *options, const char *name);

pb_verb_function pb_verb_image, pb_verb_lock, pb_verb_fetch, pb_verb_plan, pb_verb_run;
pb_verb_function pb_verb_install, pb_verb_verify, pb_verb_init;
pb_verb_function pb_verb_hook_run, pb_verb_hook_list, pb_verb_hook_facts, pb_verb_bind,
    pb_verb_comm;

/* Returns 1 after printing the verb's help. */
int pb_arguments_parse(pb_arguments *arguments, const pb_verb *verb, const char *const *words);
void pb_arguments_release(pb_arguments *arguments);
/* Ends a verb that builds: prints `product`, or JSON with it under `key`, and writes the reports.
 */
int pb_conclude(const pb_arguments *arguments, pb_build *build, int outcome, const char *key,
                const char *product);
