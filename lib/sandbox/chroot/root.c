/* The idle roots, and the copying of single entries. */
#include "sandbox/chroot/root.h"

#include "source/xattr.h"

#include <linux/fs.h>
#include <linux/limits.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Their folders lie in the store's work folder, and go with it. */
static pb_root *idle;

int pb_root_acquire(const pb_sandbox *sandbox, pb_root **taken)
{
    PB_AUTO_FREE char *work_dir = pb_path_parent(sandbox->scratch.path);
    pthread_mutex_lock(&mutex);
    pb_root **best = NULL;
    for (pb_root **link = &idle; *link; link = &(*link)->next_idle)
        if (pb_path_within((*link)->folder.path, work_dir) &&
            (!best || pb_equal((*link)->last_sandbox, sandbox->scratch.path)))
            best = link;
    pb_root *root = *taken = best ? *best : pb_alloc(sizeof *root);
    if (best)
        *best = root->next_idle;
    pthread_mutex_unlock(&mutex);
    free(root->last_sandbox);
    root->last_sandbox = pb_copy(sandbox->scratch.path);
    return best ? 0 : pb_scratch_make(&root->folder, work_dir);
}

void pb_root_return(pb_root *root, bool is_reusable)
{
    if (is_reusable) {
        pthread_mutex_lock(&mutex);
        root->next_idle = idle;
        idle = root;
        pthread_mutex_unlock(&mutex);
        return;
    }
    pb_error *pending = pb_error_take();
    pb_scratch_release(&root->folder);
    pb_error_raise(pending);
    pb_root_node_release(&root->top);
    free(root->last_sandbox);
    free(root->lower_links.items);
    free(root);
}

void pb_root_node_release(pb_root_node *node)
{
    PB_EACH (child, node->children)
        pb_root_node_release(child);
    free(node->children.items);
    free(node->name);
    *node = (pb_root_node){0};
}

static int64_t nanoseconds(struct statx_timestamp time)
{
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

bool pb_fingerprint_read(const char *path, pb_fingerprint *fingerprint, struct stat *status)
{
    struct statx about;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &about) < 0)
        return false;
    *fingerprint =
        (pb_fingerprint){makedev(about.stx_dev_major, about.stx_dev_minor), about.stx_ino,
                         nanoseconds(about.stx_ctime),
                         about.stx_mask & STATX_BTIME ? nanoseconds(about.stx_btime) : 0};
    *status = (struct stat){.st_mode = about.stx_mode,
                            .st_nlink = about.stx_nlink,
                            .st_uid = about.stx_uid,
                            .st_gid = about.stx_gid,
                            .st_size = (off_t)about.stx_size,
                            .st_rdev = makedev(about.stx_rdev_major, about.stx_rdev_minor),
                            .st_atim = {about.stx_atime.tv_sec, about.stx_atime.tv_nsec},
                            .st_mtim = {about.stx_mtime.tv_sec, about.stx_mtime.tv_nsec}};
    return true;
}

/* An overlay's attributes and the host's security labels are neither copied nor removed. */
static bool is_carried(const char *name)
{
    return pb_xattr_ships(name) || pb_after(name, "system.posix_acl_");
}

static int copy_attributes(const char *from, const char *to)
{
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t size = llistxattr(to, NULL, 0) > 0 ? llistxattr(to, names, sizeof names) : 0;
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (is_carried(name) && lremovexattr(to, name) < 0)
            return -1;
    size = from && llistxattr(from, NULL, 0) > 0 ? llistxattr(from, names, sizeof names) : 0;
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        ssize_t length = is_carried(name) ? lgetxattr(from, name, value, sizeof value) : -1;
        if (length >= 0 && lsetxattr(to, name, value, length, 0) < 0)
            return -1;
    }
    return 0;
}

/* A change of owner clears setuid bits and capabilities, so it comes first. `from` may be NULL. */
static int copy_metadata(const char *from, const struct stat *status, const char *to)
{
    if (lchown(to, status->st_uid, status->st_gid) < 0 && errno != EINVAL)
        return -1;
    if (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode))
        PB_TRY(copy_attributes(from, to));
    if (!S_ISLNK(status->st_mode))
        PB_TRY(chmod(to, status->st_mode & 07777));
    return utimensat(AT_FDCWD, to, (struct timespec[]){status->st_atim, status->st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}

int pb_root_copy_metadata(const char *from, const struct stat *status, const char *to)
{
    return copy_metadata(from, status, to) < 0
               ? pb_fail_errno("cannot set the owner, mode, attributes and times of %s", to)
               : 0;
}

int pb_root_copy_file(const char *from, const struct stat *status, const char *to)
{
    PB_AUTO_CLOSE int input = open(from, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    PB_AUTO_CLOSE int output =
        input < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    PB_TRY(output);
    for (ssize_t size = ioctl(output, FICLONE, input); size;)
        PB_TRY(size = sendfile(output, input, NULL, 1 << 30));
    return copy_metadata(from, status, to);
}

int pb_root_copy_entry(const char *from, const struct stat *status, const char *to)
{
    if (S_ISREG(status->st_mode))
        return pb_root_copy_file(from, status, to) < 0
                   ? pb_fail_errno("cannot copy %s to %s", from, to)
                   : 0;
    if (S_ISLNK(status->st_mode)) {
        PB_AUTO_FREE char *target = pb_entry_target(&(pb_entry){AT_FDCWD, from, from});
        if (!target || symlink(target, to) < 0)
            return target ? pb_fail_errno("cannot make %s", to) : -1;
    } else if (S_ISSOCK(status->st_mode)) {
        /* A copy of a socket would not reach the program that listens on it, but a hard link
         * does. */
        return link(from, to) < 0 ? pb_fail_errno("cannot bring the socket %s into a chroot", from)
                                  : 0;
    } else if (mknod(to, status->st_mode, status->st_rdev) < 0 && mknod(to, S_IFSOCK, 0) < 0) {
        /* Where no device may be made, a socket fails every open that the tracer does not see. */
        return pb_fail_errno("cannot make %s", to);
    }
    return pb_root_copy_metadata(from, status, to);
}
