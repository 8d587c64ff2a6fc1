/* Writes the outputs of the verb `build` that take the last stage's files and no image. */
#pragma once

#include "build/context.h"

/* True for local:DIR and rootfs:FILE. */
bool pb_output_takes_files(const pb_location *output);
/* Writes each such output. Other files in an output folder are kept. */
int pb_stage_files_write(pb_build *build);
