/* Where a build's image goes. */
#pragma once

#include "build/context.h"

/* It also lists the build's own files. */
int pb_outputs_read(pb_build *build);
/* Finds what can be known to fail before a long build. */
int pb_outputs_check(const pb_build *build);
bool pb_outputs_want_image(const pb_build *build);
