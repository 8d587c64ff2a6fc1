/* Lists the distributions that an image's python3 finds, and tells which step installed each. */
#pragma once

#include "build/runner.h"

/* Returns the image's variables that decide which Python and which libraries are found. The list
 * lives as long as the build. Returns NULL on failure. */
pb_strings *pb_image_search_paths(const pb_build *build);
/* Opens a runner on the steps below `step`, with `env` added to its variables. */
int pb_installed_python_open(pb_runner *runner, pb_step *step, const pb_strings *env);
/* Adds the .dist-info folders in the steps below `step` to `folders`, with symlinks resolved and in
 * the order of sys.path. */
int pb_installed_python_list(pb_step *step, const pb_strings *env, pb_strings *folders);
/* Moves the folders that `owner` wrote from `folders` into the member "python" of `entry`, as name:
 * version. */
void pb_installed_python_claim(const pb_step *owner, pb_strings *folders, json_t *entry);
