/* The table of flags, which the parser, --help, the man page and shell completion all read. */
#pragma once

#include "verbs.h"

enum {
    PB_HOOK_VERBS = PB_HOOK_RUN | PB_HOOK_LIST | PB_HOOK_FACTS,
    PB_DOCKERFILE_VERBS = PB_BUILD | PB_LOCK | PB_FETCH | PB_PLAN | PB_RUN,
    PB_RECIPE_VERBS = PB_IMAGE | PB_LOCK | PB_FETCH | PB_PLAN | PB_RUN | PB_INSTALL | PB_DOCKERFILE,
};

/* An operand in brackets may be left out. */
typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): the table reads in order. */
    const char *name, *operand;
    unsigned verbs;
    int (*set)(pb_arguments *arguments, const char *value);
    const char *help;
    char letter; /* of its short form, or 0 */
} pb_flag;

/* The table ends with a flag that has no name. */
extern const pb_flag pb_flags[];

int pb_parse_size(const char *text, int64_t *bytes);
/* Sets `age` in seconds. */
int pb_parse_age(const char *value, int64_t *age);
