/* The verb `init`: writes a first recipe for a project. */
#pragma once

#include "build/build.h"

typedef struct {
    const char *project;    /* a git URL or a folder */
    const char *ref, *base; /* may be NULL */
    const pb_build_options *options;
} pb_init_request;

/* Never overwrites a file. The caller frees `path`, the recipe's file name, after a failure too. */
int pb_init_write_recipe(const pb_init_request *request, char **path);
