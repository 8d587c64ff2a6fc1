/* Slurm's compressed node lists, such as gpu[01-03,7],rack[1-2]n[08-10]. */
#pragma once

#include "core/text.h"

/* Adds the names in order, until there are `limit`. */
int pb_hostlist_expand(const char *text, size_t limit, pb_strings *hosts);
