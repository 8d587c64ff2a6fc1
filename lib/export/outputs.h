/* Parses and checks the --output destinations of a build, which owns the resulting list. */
#pragma once

#include "build/context.h"

/* Fills in `build->outputs`, and adds the files that this run writes to `build->own_files`. */
int pb_outputs_read(pb_build *build);
/* Reports an output that cannot work, before the long build starts. */
int pb_outputs_check(const pb_build *build);
bool pb_outputs_want_image(const pb_build *build);
