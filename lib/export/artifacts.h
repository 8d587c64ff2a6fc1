/* `--output local:DIR` for a recipe: writes its artifacts to DIR/COMPONENT/NAME. */
#pragma once

#include "build/context.h"

/* If every output is such a folder, unschedules the steps that only the image needs. */
void pb_artifacts_trim_schedule(pb_build *build);
int pb_artifacts_check_output(const pb_build *build, const pb_location *output);
/* For each such output, replaces each DIR/COMPONENT/NAME, and leaves the rest of DIR alone. */
int pb_artifacts_write(const pb_build *build);
