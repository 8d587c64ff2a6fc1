/* Tar headers. They are written here, not by libarchive, because an image's digest must not
 * change with that library's version or with the locale. */
#pragma once

#include "source/xattr.h"

#include <tar.h>

enum { PB_TAR_BLOCK = 512 };

typedef struct {
    const char *path, *link;
    char type; /* a type flag of <tar.h> */
    uint32_t mode, uid, gid;
    uint64_t size, time;
    const pb_xattrs *xattrs;
} pb_tar_entry;

/* Adds a ustar header, after a pax one if something does not fit. */
void pb_tar_add_header(pb_buffer *output, const pb_tar_entry *entry);

/* Enough zeros to pad an entry, or to end an archive. */
extern const char pb_tar_zeros[2 * PB_TAR_BLOCK];

static inline size_t pb_tar_padding(uint64_t size)
{
    return -size % PB_TAR_BLOCK;
}
