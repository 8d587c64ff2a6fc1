/* The lists in which pip and dpkg keep the names and checksums of a package's files. */
#pragma once

#include "core/json.h"

bool pb_is_package_list(const char *path);
/* Makes the lists below `root` true again for the paths in `files`, which were rewritten or
 * removed. Each of its members gets the "package" that lists it, and `changed` gets those lists. */
int pb_package_lists_mend(const char *root, json_t *files, pb_strings *changed);
