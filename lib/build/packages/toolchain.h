/* Tells the packages that a compiler may run or load from those that it only reads headers of. */
#pragma once

#include "build/packages/packages.h"

/* Adds the pins of those among the package steps of `steps`, which are unpacked into `stack`. */
int pb_toolchain_describe(const pb_steps *steps, const pb_strings *stack, pb_hasher *hasher);
