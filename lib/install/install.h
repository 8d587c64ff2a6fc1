/* The verb `install`: builds a recipe's components on the host, into a prefix with a modulefile. */
#pragma once

#include "build/build.h"
#include "install/prefix.h"

/* Sets the prefix in `options`. The caller frees `*build`, which is set after a failure too. It
 * borrows `options` and the strings of `prefix`. */
int pb_install(const pb_prefix *prefix, pb_build_options *options, pb_build **build);
