/* Whiteouts: the entries by which a folder of changes hides a name of the layers below it. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

/* A layer holds neither devices nor sockets, so both are free for this. */
static inline bool pb_is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) || S_ISSOCK(status->st_mode);
}

/* Returns as mknodat does. A container's own overlay refuses the kernel's kind of whiteout, so a
 * socket stands in there, where no overlay is mounted on top. */
static inline int pb_whiteout_make(int parent, const char *name)
{
    if (mknodat(parent, name, S_IFCHR, 0) == 0)
        return 0;
    return errno == EPERM ? mknodat(parent, name, S_IFSOCK, 0) : -1;
}
