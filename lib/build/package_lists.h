/*
 * Reads and updates the lists in which pip (RECORD) and dpkg (.list, .md5sums) keep the names and
 * checksums of a package's files.
 *
 * The caller frees the strings that are returned.
 */
#pragma once

#include "core/json.h"

bool pb_is_package_list(const char *path);
/* Returns the path that `row` of the file `list` names, or NULL. dpkg may list a path without the
 * "usr/" that it has on a merged-/usr system. */
char *pb_package_list_path(const char *list, const char *row);
/* Returns the name of the list's package, as the list's file name spells it. */
char *pb_package_list_owner(const char *list);
/* Updates the lists under `root` for the paths in `files`, which were rewritten or removed. Each
 * member of `files` gets the "package" that lists it. The updated lists are added to `changed`. */
int pb_package_lists_update(const char *root, json_t *files, pb_strings *changed);
