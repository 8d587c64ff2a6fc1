/* The lists in which pip and dpkg keep the names and checksums of a package's files. */
#pragma once

#include "core/json.h"

bool pb_is_package_list(const char *path);
/* The path from the root that a row of the list at `list` names, or NULL. In one of dpkg's lists it
 * may lack the "usr/" that the file has had since that folder was merged. */
char *pb_package_list_path(const char *list, const char *row);
/* The package that the list is of, as its file's name spells it. */
char *pb_package_list_owner(const char *list);
/* Makes the lists below `root` true again for the paths in `files`, which were rewritten or
 * removed. Each of its members gets the "package" that lists it, and `changed` gets those lists. */
int pb_package_lists_mend(const char *root, json_t *files, pb_strings *changed);
