/* Checks that the image has every shared library that its components need. */
#pragma once

#include "build/runner.h"

/* A library counts wherever it is in the image, because a Python extension relies on the libraries
 * that its package has already loaded. */
int pb_shared_libraries_check(const pb_build *build, const pb_runner *finish);
