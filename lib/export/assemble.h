/* Puts the layers, the history and the config of a finished build together. */
#pragma once

#include "build/context.h"

/* Fills in `image` once every shipped step is identified. The base's layers come first. */
int pb_config_assemble(pb_build *build, pb_image *image);
