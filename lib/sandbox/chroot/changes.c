/* Emulates what mounts do before a file is changed. A read-only mount refuses the change, and an
 * overlay separates a lower layer's file from its other hard links. */
#include "sandbox/chroot/root.h"
#include "sandbox/chroot/tracer.h"

#include <limits.h>
#include <linux/openat2.h>
#include <seccomp.h>
#include <sys/syscall.h>

enum { CHANGES = 1, MAKES = 2, REMOVES = 4, FOLLOWS = 8, OPENS = 16 };
enum { CWD = -1, SYS_FCHMODAT2 = 452 };

typedef struct {
    long number;
    int folder, path; /* the arguments that name the file */
    int effect;
    int flags; /* the argument that says whether a symlink is followed, or 0 */
} changing_call;

/* A call that takes two paths has two rows. */
static const changing_call calls[] = {
    {SYS_openat, 0, 1, OPENS, 2},
    {SYS_truncate, CWD, 0, CHANGES | FOLLOWS},
    {SYS_fchmodat, 0, 1, CHANGES | FOLLOWS},
    {SYS_FCHMODAT2, 0, 1, CHANGES | FOLLOWS, 3},
    {SYS_fchownat, 0, 1, CHANGES | FOLLOWS, 4},
    {SYS_utimensat, 0, 1, CHANGES | FOLLOWS, 3},
    {SYS_setxattr, CWD, 0, CHANGES | FOLLOWS},
    {SYS_lsetxattr, CWD, 0, CHANGES},
    {SYS_removexattr, CWD, 0, CHANGES | FOLLOWS},
    {SYS_lremovexattr, CWD, 0, CHANGES},
    {SYS_linkat, 2, 3, MAKES},
    {SYS_linkat, 0, 1, CHANGES, 4},
    {SYS_renameat, 2, 3, MAKES | REMOVES},
    {SYS_renameat, 0, 1, CHANGES},
    {SYS_renameat2, 2, 3, MAKES | REMOVES},
    {SYS_renameat2, 0, 1, CHANGES},
    {SYS_mkdirat, 0, 1, MAKES},
    {SYS_mknodat, 0, 1, MAKES},
    {SYS_symlinkat, 1, 2, MAKES},
    {SYS_unlinkat, 0, 1, REMOVES},
#ifdef __x86_64__
    {SYS_open, CWD, 0, OPENS, 1},
    {SYS_creat, CWD, 0, CHANGES | MAKES | FOLLOWS},
    {SYS_chmod, CWD, 0, CHANGES | FOLLOWS},
    {SYS_chown, CWD, 0, CHANGES | FOLLOWS},
    {SYS_lchown, CWD, 0, CHANGES},
    {SYS_utime, CWD, 0, CHANGES | FOLLOWS},
    {SYS_utimes, CWD, 0, CHANGES | FOLLOWS},
    {SYS_link, CWD, 1, MAKES},
    {SYS_link, CWD, 0, CHANGES},
    {SYS_rename, CWD, 1, MAKES | REMOVES},
    {SYS_rename, CWD, 0, CHANGES},
    {SYS_mkdir, CWD, 0, MAKES},
    {SYS_mknod, CWD, 0, MAKES},
    {SYS_symlink, CWD, 1, MAKES},
    {SYS_unlink, CWD, 0, REMOVES},
    {SYS_rmdir, CWD, 0, REMOVES},
#endif
};

int pb_tracer_filter_changes(void *context)
{
    int result = 0;
    for (size_t i = 0; i < PB_COUNT(calls) && !result; i++)
        result = seccomp_rule_add(context, SCMP_ACT_TRACE(0), (int)calls[i].number, 0);
    return result;
}

static int effect_of(const changing_call *call, const pb_tracee *tracee)
{
    int flags = call->flags ? (int)tracee->arguments[call->flags] : 0;
    if (call->effect != OPENS)
        return call->effect ^ (flags & (AT_SYMLINK_NOFOLLOW | AT_SYMLINK_FOLLOW) ? FOLLOWS : 0);
    bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
    return (writes && !(flags & O_EXCL) ? CHANGES : 0) | (flags & O_CREAT ? MAKES : 0) |
           (flags & O_NOFOLLOW ? 0 : FOLLOWS);
}

/* Returns the part of `path` that lies inside the chroot, or NULL. */
static char *read_place(const pb_launch *launch, const char *link, char *path)
{
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[PB_MAX(length, 0)] = '\0';
    return pb_path_within(path, launch->root) ? path + strlen(launch->root) : NULL;
}

static bool read_whole_path(const pb_launch *launch, const pb_tracee *tracee,
                            const changing_call *call, char *path)
{
    char given[PATH_MAX], folder[PATH_MAX], link[64];
    if (!pb_tracee_read_text(tracee, tracee->arguments[call->path], given, sizeof given) || !*given)
        return false;
    const char *start = "";
    if (*given != '/') {
        int fd = call->folder == CWD ? AT_FDCWD : (int)tracee->arguments[call->folder];
        if (fd == AT_FDCWD)
            snprintf(link, sizeof link, "/proc/%d/cwd", tracee->id);
        else
            snprintf(link, sizeof link, "/proc/%d/fd/%d", tracee->id, fd);
        pb_tracer_act_as(tracee->id);
        start = read_place(launch, link, folder);
        pb_tracer_act_as(0);
    }
    return start && snprintf(path, PATH_MAX, "%s/%s", start, given) < PATH_MAX;
}

/* Fills in `real` as read_place does, and returns as it does. */
static char *resolve(const pb_launch *launch, const char *path, bool follows, char *real)
{
    PB_AUTO_CLOSE int root = open(launch->root, O_PATH | O_CLOEXEC);
    PB_AUTO_CLOSE int fd =
        pb_openat2(root, path, O_PATH | (follows ? 0 : O_NOFOLLOW), RESOLVE_IN_ROOT);
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fd < 0 ? NULL : read_place(launch, link, real);
}

static bool is_read_only(const pb_launch *launch, const char *inside)
{
    return pb_chroot_mount_around(launch->mounts, inside + (*inside == '/'))->is_read_only;
}

/* An overlay's copy-up is invisible, so the folder keeps its times. */
static int break_hard_link(char *real, const struct stat *status)
{
    char copy[PATH_MAX + 32];
    char *slash = strrchr(real, '/');
    snprintf(copy, sizeof copy, "%.*s/.primusbuild-copy", (int)(slash - real), real);
    struct stat folder;
    *slash = '\0';
    int result = stat(real, &folder);
    *slash = '/';
    if (result < 0 || pb_root_copy_file(real, status, copy) < 0 || rename(copy, real) < 0) {
        result = -errno;
        unlink(copy);
        return result;
    }
    *slash = '\0';
    utimensat(AT_FDCWD, real, (struct timespec[]){folder.st_atim, folder.st_mtim}, 0);
    return 0;
}

static int prepare(const pb_launch *launch, const pb_tracee *tracee, const changing_call *call)
{
    char path[PATH_MAX], real[PATH_MAX];
    int effect = effect_of(call, tracee);
    if (!(effect & ~FOLLOWS) || !read_whole_path(launch, tracee, call, path))
        return 0;
    const char *inside = resolve(launch, path, effect & FOLLOWS, real);
    if (!inside) {
        for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
            path[--end] = '\0';
        strrchr(path, '/')[1] = '\0';
        inside = effect & MAKES ? resolve(launch, path, true, real) : NULL;
        return inside && is_read_only(launch, inside) ? -EROFS : 0;
    }
    pb_fingerprint fingerprint;
    struct stat status;
    if (!(effect & (CHANGES | REMOVES)) || !pb_fingerprint_read(real, &fingerprint, &status))
        return 0;
    if (is_read_only(launch, inside))
        return call->effect == OPENS && !S_ISREG(status.st_mode) ? 0 : -EROFS;
    return effect & CHANGES && status.st_nlink > 1 &&
                   pb_root_is_lower_link(launch->tree, &fingerprint)
               ? break_hard_link(real, &status)
               : 0;
}

int pb_tracer_prepare_change(const pb_launch *launch, const pb_tracee *tracee)
{
    int result = 0;
    for (size_t i = 0; i < PB_COUNT(calls) && !result; i++)
        if (calls[i].number == tracee->call)
            result = prepare(launch, tracee, &calls[i]);
    return result;
}
