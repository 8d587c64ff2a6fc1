/* Writes a first recipe for a project. */
#pragma once

#include "build/build.h"

typedef struct {
    const char *project;    /* a git URL or a folder */
    const char *ref, *base; /* may be NULL */
    const pb_build_options *options;
} pb_init_request;

/* Sets `path` to the file that it wrote. It replaces none. */
int pb_init_write_recipe(const pb_init_request *request, char **path);
