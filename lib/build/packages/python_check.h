/* Finds what pip packages, components and files have broken among the image's Python packages. */
#pragma once

#include "build/step.h"

/* Records each `pip check` error and doubled distribution that was not there below them. */
int pb_python_check(pb_step *finish);
/* Holds the faults on record against the recipe's pip_check, which is in no key. */
int pb_python_check_accept(pb_step *finish);
