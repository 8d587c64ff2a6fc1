/* Environment variables for software in a prefix that the system does not search by default. */
#pragma once

#include "core/text.h"

/* Returns a new list of VARIABLE=FOLDER, for each folder in `prefix` that belongs on a search path.
 * FOLDER is relative to `prefix`. */
pb_strings pb_prefix_search_paths(const char *prefix);
/* Sets the variables in `env` that make pip install into `prefix`. */
void pb_prefix_set_pip_env(pb_strings *env, const char *prefix);
