/* Recipes as Dockerfiles, and back. */
#pragma once

#include "build/build.h"

/* It needs no network, and is pinned as far as the lock file is. */
int pb_dockerfile_write(const pb_build_options *options, pb_buffer *text);

/* Writes `options->recipe`, with `options->sets` as build arguments. `context` may be NULL. Returns
 * 1 if the recipe lacks something that changes the image's files. */
int pb_dockerfile_import(const pb_build_options *options, const char *path, const char *context);
