/* Where a build's image goes. */
#pragma once

#include "build/context.h"

/* It also lists the build's own files. */
int pb_outputs_read(pb_build *build);
/* Finds what can be known to fail before a long build. */
int pb_outputs_check(const pb_build *build);
int pb_outputs_write(pb_build *build, pb_digest *digest);
