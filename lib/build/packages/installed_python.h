/* The distributions that an image's python3 finds, and the steps that have brought them. */
#pragma once

#include "build/job.h"

/* The image's variables that decide which Python and which libraries a job finds. The list lives as
 * long as the build. Returns NULL on failure. */
pb_strings *pb_image_search_paths(const pb_build *build);
/* Opens a job on the steps below `step`, with `env` added to its variables. */
int pb_installed_python_open(pb_job *job, pb_step *step, const pb_strings *env);
/* Lists the metadata folders in the steps below `step`, without symlinks and in the order of the
 * search path. `env` is added to the job's. */
int pb_installed_python_list(pb_step *step, const pb_strings *env, pb_strings *folders);
/* Moves those that `owner` has written into the member "python" of `entry`, as name: version. */
void pb_installed_python_claim(const pb_step *owner, pb_strings *folders, json_t *entry);
