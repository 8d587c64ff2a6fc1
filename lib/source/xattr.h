/* The extended attributes that belong in an image. A list owns its names and values. */
#pragma once

#include "core/text.h"

/* Where a folder's owner cannot be set, this attribute holds it, as "UID:GID". */
#define PB_OWNER_XATTR "user.primusbuild.owner"
#define PB_OPAQUE_XATTR "user.overlay.opaque"

typedef struct {
    char *name;
    pb_buffer value;
} pb_xattr;

typedef PB_LIST(pb_xattr) pb_xattrs;

/* User attributes and file capabilities ship. Overlay's and ours do not, nor do ACLs and security
 * labels, which describe the host. */
bool pb_xattr_ships(const char *name);
/* Those of an open file that ship, sorted by name. */
int pb_xattrs_read(int fd, const char *path, pb_xattrs *xattrs);
void pb_xattrs_release(pb_xattrs *xattrs);
/* Whether the file has an attribute that a step may have set, but that does not ship. */
bool pb_xattrs_any_dropped(int fd);

/* Sets the owner, or notes it in PB_OWNER_XATTR. */
void pb_folder_set_owner(int fd, uid_t uid, gid_t gid);
