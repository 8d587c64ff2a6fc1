/* Finds broken Python dependencies that pip packages, components or files have brought in. */
#pragma once

#include "build/step.h"

/* Stores each new `pip check` error and duplicate distribution in the cache entry of `finish`. */
int pb_python_check(pb_step *finish);
/* Applies the recipe's pip_check to the stored errors. That setting is in no key. */
int pb_python_check_accept(pb_step *finish);
