/* Finds what pip packages, components and files have broken among the image's Python packages. */
#pragma once

#include "build/step.h"

/* Fails on a `pip check` error, or a doubled distribution, that was not there below them. */
int pb_python_check(pb_step *finish);
