#include "core/integrity_stamp.h"

#include <fcntl.h>

enum { STAMP_TIME = 315532800 }; /* 1980-01-01, which every file system can hold */

void pb_file_stamp(const char *path)
{
    utimensat(AT_FDCWD, path, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {STAMP_TIME}}, 0);
}

bool pb_file_has_stamp(const struct stat *status)
{
    return status->st_mtime == STAMP_TIME;
}

bool pb_file_check(const char *path, const pb_digest *digest)
{
    pb_digest actual;
    pb_error *pending = pb_error_take();
    bool matches = pb_digest_of_file(path, &actual) == 0 && pb_digest_equal(&actual, digest);
    pb_error_raise(pending);
    if (matches)
        pb_file_stamp(path);
    return matches;
}
