/* Recognises the GPU vendors' own libraries. They choose among their kernels at run time, and many
 * of those are written for one GPU generation, so not every container needs code for every GPU. A
 * verdict shows "stock" where such a library has an arch in only some containers. */
#pragma once

#include <stdbool.h>

/* This goes by the file's name alone. */
bool pb_is_vendor_library(const char *path);
/* Whether its vendor ships it with only PTX for some GPUs that it supports. */
bool pb_vendor_library_relies_on_ptx(const char *path);
