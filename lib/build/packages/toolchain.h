/* Finds the packages that make up a compiler, so that ccache notices when one of them changes. */
#pragma once

#include "build/packages/packages.h"

/* Hashes the pins of the compiler packages in `steps`, which are unpacked in `stack`. */
int pb_toolchain_describe(const pb_steps *steps, const pb_strings *stack, pb_hasher *hasher);
