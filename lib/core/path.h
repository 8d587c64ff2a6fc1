/* Path names as text. A returned `char *` is the caller's to free. */
#pragma once

#include "core/text.h"

/* `name` under `dir`, unless it is absolute. */
char *pb_path_join(const char *dir, const char *name);
char *pb_path_parent(const char *path);
const char *pb_path_name(const char *path);
char *pb_path_absolute(const char *path);
/* The name beside `path` under which it is put together. */
char *pb_path_partial(const char *path);
/* Without leading slashes, "." or empty parts; NULL if a part is "..". The root is "". */
char *pb_path_inside(const char *path);
/* Without "." or empty parts, and with each ".." taken against the part before it, as text. */
char *pb_path_clean(const char *path);
/* The same from the root, where ".." stops, in the form of pb_path_inside. */
char *pb_path_in_root(const char *path);
/* True when `path` is `dir` or lies below it. */
bool pb_path_within(const char *path, const char *dir);
