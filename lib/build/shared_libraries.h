/* Libraries that an image must have, and those that it must not. */
#pragma once

#include "build/job.h"

/* Fails if a component needs a library that is nowhere in the image. Any place counts, because a
 * Python extension relies on what its package has loaded. */
int pb_shared_libraries_check(const pb_build *build, const pb_job *finish);

/* Whether a file would be loaded in place of the host's GPU driver. */
bool pb_shadows_host_driver(const char *path);
void pb_warn_of_driver(const char *step, const char *path);
