/* Reads small files of /sys, /proc and /dev, below a `root` that stands for "/". A file that cannot
 * be read sets no error, since the kernel refuses to read many that it lists. The caller frees
 * returned text and lists. */
#pragma once

#include "core/text.h"

/* Returns the file's text without white space at its ends, or NULL. */
char *pb_sys_read(const char *root, const char *format, ...) PB_PRINTF(2);
/* Reads a decimal number, or a hex one after 0x. Returns -1 if there is none. */
long pb_sys_number(const char *root, const char *format, ...) PB_PRINTF(2);
/* Lists a folder in version order, so mlx5_2 comes before mlx5_10. */
pb_strings pb_sys_list(const char *root, const char *format, ...) PB_PRINTF(2);
bool pb_sys_has(const char *root, const char *format, ...) PB_PRINTF(2);
/* Whether this process may open dev/NAME. It is always true under a root that has no dev/. */
bool pb_sys_may_open(const char *root, const char *format, ...) PB_PRINTF(2);

/* Opens a folder for pb_sys_read_in, which saves resolving sysfs's symlinks for each file. The
 * caller closes it. Returns -1 if there is no such folder; every read from -1 gives NULL. */
int pb_sys_folder(const char *root, const char *format, ...) PB_PRINTF(2);
char *pb_sys_read_in(int folder, const char *name);

/* Finds the line of `text` that starts with `key` and white space. Returns what follows, or
 * NULL. */
const char *pb_sys_field(const char *text, const char *key);
