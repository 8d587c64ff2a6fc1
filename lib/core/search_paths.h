/* Software in a prefix that the system does not search. */
#pragma once

#include "core/text.h"

/* VARIABLE=FOLDER for each folder in `prefix` that belongs on a search path; FOLDER is relative. */
pb_strings pb_prefix_search_paths(const char *prefix);
/* Makes pip install there. */
void pb_prefix_direct_pip(pb_strings *env, const char *prefix);
