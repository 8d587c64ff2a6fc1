#include "source/xattr.h"

#include <linux/limits.h>
#include <sys/xattr.h>

bool pb_xattr_ships(const char *name)
{
    if (pb_after(name, "user.overlay.") || pb_after(name, "user.primusbuild."))
        return false;
    return pb_after(name, "user.") || pb_equal(name, "security.capability");
}

int pb_xattrs_read(int fd, const char *path, pb_xattrs *xattrs)
{
    char bytes[XATTR_SIZE_MAX];
    ssize_t size = flistxattr(fd, NULL, 0);
    if (size > 0)
        size = flistxattr(fd, bytes, sizeof bytes);
    if (size < 0 && errno != ENOTSUP)
        return pb_fail_errno("cannot list the attributes of %s", path);
    PB_AUTO(pb_strings) names = {0};
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(bytes + at) + 1)
        if (pb_xattr_ships(bytes + at))
            pb_strings_add(&names, bytes + at);
    pb_strings_sort(&names);
    PB_EACH (name, names) {
        if ((size = fgetxattr(fd, *name, bytes, sizeof bytes)) < 0)
            return pb_fail_errno("cannot read the attribute %s of %s", *name, path);
        pb_xattr xattr = {PB_STEAL(*name)};
        pb_buffer_add(&xattr.value, bytes, size);
        PB_PUSH(*xattrs, xattr);
    }
    return 0;
}

void pb_xattrs_release(pb_xattrs *xattrs)
{
    PB_EACH (xattr, *xattrs) {
        free(xattr->name);
        pb_buffer_release(&xattr->value);
    }
    free(xattrs->items);
}

bool pb_xattrs_any_dropped(int fd)
{
    char names[XATTR_LIST_MAX];
    ssize_t size = flistxattr(fd, NULL, 0) > 0 ? flistxattr(fd, names, sizeof names) : 0;
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (pb_after(name, "system.posix_acl_") || pb_after(name, "user.overlay.overlay.") ||
            pb_after(name, "user.primusbuild."))
            return true;
    return false;
}

void pb_folder_set_owner(int fd, uid_t uid, gid_t gid)
{
    if (fchown(fd, uid, gid) == 0 || !(uid || gid))
        return;
    PB_AUTO_FREE char *owner = pb_format("%u:%u", uid, gid);
    fsetxattr(fd, PB_OWNER_XATTR, owner, strlen(owner), 0);
}
