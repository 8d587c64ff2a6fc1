/* Where a build's image goes. */
#pragma once

#include "build/context.h"

/* It also lists the build's own files. */
int pb_outputs_read(pb_build *build);
/* Finds what can be known to fail before a long build. */
int pb_outputs_check(const pb_build *build);
int pb_outputs_write(pb_build *build, pb_digest *digest);
/* Uploads a step's layers to the registries among the outputs while the build goes on. What fails
 * here is met again, and reported, when the image is written. */
void pb_outputs_send_ahead(pb_step *step);
