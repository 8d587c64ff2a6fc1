/*
 * Assembles the layer list, history and config of a finished build.
 *
 * The caller releases the image, after a failure too.
 */
#pragma once

#include "build/context.h"

/* Fills in `image`. Every shipped step must have its result. The base's layers come first. */
int pb_config_assemble(pb_build *build, pb_image *image);
