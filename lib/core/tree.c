#include "core/tree.h"

#include <dirent.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

enum { OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

PB_DEFINE_CLEANUP(DIR, closedir)

int pb_directory_list(int fd, const char *name, pb_strings *names)
{
    PB_OWNED(DIR) *directory = fdopendir(openat(fd, ".", OPEN_DIRECTORY));
    if (!directory)
        return pb_fail_errno("cannot list %s", name);
    for (struct dirent *entry; errno = 0, entry = readdir(directory);)
        if (!pb_equal(entry->d_name, ".") && !pb_equal(entry->d_name, ".."))
            pb_strings_add(names, entry->d_name);
    if (errno)
        return pb_fail_errno("cannot list %s", name);
    pb_strings_sort(names);
    return 0;
}

bool pb_directory_is_empty(const char *path)
{
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    PB_AUTO(pb_strings) names = {0};
    return fd >= 0 && pb_directory_list(fd, path, &names) == 0 && !names.count;
}

static int walk(int fd, const char *path, pb_visitor *visit, pb_visitor *leave, void *context)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, path, &names));
    PB_EACH (name, names) {
        PB_AUTO_FREE char *child_path = pb_path_join(path, *name);
        pb_entry entry = {.parent = fd, .name = *name, .path = child_path};
        if (fstatat(fd, *name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
            return pb_fail_errno("cannot stat %s", child_path);
        int verdict = visit(&entry, context);
        PB_TRY(verdict);
        if (verdict == PB_WALK_SKIP || !S_ISDIR(entry.status.st_mode))
            continue;
        PB_AUTO_CLOSE int child = pb_entry_open(&entry);
        PB_TRY(child);
        PB_TRY(walk(child, child_path, visit, leave, context));
        if (leave)
            PB_TRY(leave(&entry, context));
    }
    return 0;
}

int pb_tree_walk(const char *root, pb_visitor *visit, pb_visitor *leave, void *context)
{
    PB_AUTO_CLOSE int fd = pb_file_open(root, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    return walk(fd, "", visit, leave, context);
}

int pb_tree_walk_at(int root, pb_visitor *visit, pb_visitor *leave, void *context)
{
    return walk(root, "", visit, leave, context);
}

int pb_tree_remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return pb_fail_errno("cannot remove %s", name);
    fchmodat(parent, name, 0700, 0);
    PB_AUTO_CLOSE int fd = openat(parent, name, OPEN_DIRECTORY);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, name, &names));
    PB_EACH (child, names)
        PB_TRY(pb_tree_remove_at(fd, *child));
    return unlinkat(parent, name, AT_REMOVEDIR) < 0 ? pb_fail_errno("cannot remove %s", name) : 0;
}

int pb_tree_remove(const char *path)
{
    return pb_tree_remove_at(AT_FDCWD, path);
}

int pb_tree_move_into(int from, int to)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(from, "a folder", &names));
    PB_EACH (name, names) {
        if (renameat(from, *name, to, *name) == 0)
            continue;
        PB_AUTO_CLOSE int inner_from = openat(from, *name, OPEN_DIRECTORY);
        PB_AUTO_CLOSE int inner_to = openat(to, *name, OPEN_DIRECTORY);
        if (inner_from >= 0 && inner_to >= 0) {
            PB_TRY(pb_tree_move_into(inner_from, inner_to));
            continue;
        }
        PB_TRY(pb_tree_remove_at(to, *name));
        if (renameat(from, *name, to, *name) < 0)
            return pb_fail_errno("cannot move %s", *name);
    }
    return 0;
}

int pb_openat2(int dir, const char *path, uint64_t flags, uint64_t resolve)
{
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = resolve};
    int fd;
    /* A rename anywhere on the host can make the kernel fail a lookup of ".." with EAGAIN. */
    while ((fd = (int)syscall(SYS_openat2, dir, path, &how, sizeof how)) < 0 && errno == EAGAIN)
        continue;
    return fd;
}

static int open_in_root(int root, const char *path)
{
    return pb_openat2(root, path, O_RDONLY | O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

int pb_tree_open_directory(int root, const char *path)
{
    int fd = open_in_root(root, *path ? path : ".");
    if (fd < 0 && errno == ENOENT && *path && !pb_equal(path, ".")) {
        PB_AUTO_FREE char *parent_path = pb_path_parent(path);
        PB_AUTO_CLOSE int parent = pb_tree_open_directory(root, parent_path);
        PB_TRY(parent);
        if (mkdirat(parent, pb_path_name(path), 0755) < 0 && errno == EEXIST)
            return pb_fail("%s is a symlink that leads to no folder inside the tree", path);
        fd = open_in_root(root, path);
    }
    return fd < 0 ? pb_fail_errno("cannot make the folder %s", path) : fd;
}

int pb_entry_set_time(const pb_entry *entry, time_t time)
{
    const struct timespec times[2] = {{.tv_sec = time}, {.tv_sec = time}};
    if (utimensat(entry->parent, entry->name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return pb_fail_errno("cannot set the time of %s", entry->path);
    return 0;
}

int pb_entry_open(const pb_entry *entry)
{
    int fd = openat(entry->parent, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? pb_fail_errno("cannot open %s", entry->path) : fd;
}

int pb_entry_read(const pb_entry *entry, size_t limit, pb_buffer *content)
{
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    return fd < 0 ? -1 : pb_read_all(fd, entry->path, limit, content);
}

char *pb_entry_target(const pb_entry *entry)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(entry->parent, entry->name, target, sizeof target);
    if (length >= 0)
        return pb_copy_n(target, length);
    (void)pb_fail_errno("cannot read the symlink %s", entry->path);
    return NULL;
}

int pb_scratch_make(pb_scratch *scratch, const char *parent)
{
    PB_AUTO_FREE char *path = pb_path_join(parent, "XXXXXX");
    if (!mkdtemp(path) || chmod(path, 0755) < 0)
        return pb_fail_errno("cannot make a folder in %s", parent);
    scratch->path = PB_STEAL(path);
    return 0;
}

void pb_scratch_release(pb_scratch *scratch)
{
    if (!scratch->path)
        return;
    /* A later run removes any leftovers, so a failure here must not replace the pending error. */
    pb_error *pending = pb_error_take();
    pb_tree_remove(scratch->path);
    pb_error_raise(pending);
    free(PB_STEAL(scratch->path));
}
