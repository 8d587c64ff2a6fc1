/* Converts between recipes and Dockerfiles: the verbs `dockerfile` and `import`. */
#pragma once

#include "build/build.h"

/* Appends a Dockerfile for the recipe to `text`. It uses the lock file's pins, and no network. */
int pb_dockerfile_write(const pb_build_options *options, pb_buffer *text);

/* Writes `options->recipe`, with `options->sets` as build arguments. `context` may be NULL. Returns
 * 1 if the recipe lacks something that changes the image's files. */
int pb_dockerfile_import(const pb_build_options *options, const char *path, const char *context);
