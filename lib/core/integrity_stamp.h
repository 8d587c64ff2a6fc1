/* Integrity stamps for files that are named by their digest. A file whose content has been checked
 * gets a fixed modification time. Any write changes that time, so a file that still has the stamp
 * can be trusted without being read again. */
#pragma once

#include "core/digest.h"

#include <sys/stat.h>

void pb_file_stamp(const char *path);
bool pb_file_has_stamp(const struct stat *status);
/* Hashes the file, and stamps it if it matches `digest`. The pending error is left as it was. */
bool pb_file_check(const char *path, const pb_digest *digest);
