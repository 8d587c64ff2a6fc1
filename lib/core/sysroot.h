/* Small files of /sys, /proc and /dev, below a root that stands for "/". A file that cannot be read
 * is no error: the kernel refuses many that it lists. */
#pragma once

#include "core/text.h"

/* Without white space at its ends, or NULL. */
char *pb_sys_read(const char *root, const char *format, ...) PB_PRINTF(2);
/* Decimal, or hex after 0x; -1 if there is none. */
long pb_sys_number(const char *root, const char *format, ...) PB_PRINTF(2);
/* The names in a folder, with numbers in their order: mlx5_2 comes before mlx5_10. */
pb_strings pb_sys_list(const char *root, const char *format, ...) PB_PRINTF(2);
bool pb_sys_has(const char *root, const char *format, ...) PB_PRINTF(2);
/* Whether this process may open dev/NAME. A root without dev/ hides nothing. */
bool pb_sys_may_open(const char *root, const char *format, ...) PB_PRINTF(2);

/* Most of a read is the walk along sysfs's links, so several files of a folder are read through its
 * descriptor. That is -1 if there is no such folder, and then no file can be read. */
int pb_sys_folder(const char *root, const char *format, ...) PB_PRINTF(2);
char *pb_sys_read_in(int folder, const char *name);

/* What follows `key` and white space on the line that starts so; NULL if there is none. */
const char *pb_sys_field(const char *text, const char *key);
