/* Path names as text. A returned `char *` is the caller's to free. */
#pragma once

#include "core/text.h"

/* Joins `dir` and `name`, unless `name` is absolute. */
char *pb_path_join(const char *dir, const char *name);
char *pb_path_parent(const char *path);
const char *pb_path_name(const char *path);
char *pb_path_absolute(const char *path);
/* The temporary name, in the same folder, under which `path` is written before its rename. */
char *pb_path_partial(const char *path);
/* Returns `path` without leading slashes, "." or empty parts, or NULL if a part is "..". The root
 * becomes "". */
char *pb_path_inside(const char *path);
/* Returns `path` without "." or empty parts. Each ".." removes the part before it; symlinks are not
 * consulted. */
char *pb_path_clean(const char *path);
/* Cleans `path` as if it were absolute, so ".." stops at the root. The result has no leading
 * slash. */
char *pb_path_in_root(const char *path);
/* True when `path` is `dir` or lies below it. */
bool pb_path_within(const char *path, const char *dir);
