/* Builds a recipe's components on the host. */
#pragma once

#include "build/build.h"
#include "install/prefix.h"

/* Fills in the prefix of `options`. `*build` is set, even on failure. */
int pb_install(const pb_prefix *prefix, pb_build_options *options, pb_build **build);
