/* Finds the base's own mirror in its apt sources, and adds another suite of that mirror. */
#pragma once

#include "build/runner.h"

/* Adds an apt source for `suite`, with the base's components and keys. Returns 1, or 0 if the base
 * already has a source for that suite, or -1. */
int pb_apt_mirror_add_suite(const pb_runner *runner, const char *suite);
