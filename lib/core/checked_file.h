/* Files that are named by their digest. Once checked they carry a fixed time, which any write
 * ends, so that they need not be read again to be trusted. */
#pragma once

#include "core/digest.h"

#include <sys/stat.h>

void pb_file_mark_checked(const char *path);
bool pb_file_is_marked(const struct stat *status);
/* Reads the file, and marks it if it is right. */
bool pb_file_check(const char *path, const pb_digest *digest);
