/* Libraries that an image must have. */
#pragma once

#include "build/job.h"

/* Fails if a component needs a library that is nowhere in the image. Any place counts, because a
 * Python extension relies on what its package has loaded. */
int pb_shared_libraries_check(const pb_build *build, const pb_job *finish);
