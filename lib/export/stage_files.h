/* The outputs of `build` that take the last stage's files, and no image. */
#pragma once

#include "build/context.h"

/* local:DIR or rootfs:FILE. */
bool pb_output_takes_files(const pb_location *output);
/* Writes each such output. A folder keeps the other files that it has. */
int pb_stage_files_write(pb_build *build);
