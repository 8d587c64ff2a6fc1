#include "sandbox/stack.h"

#include "source/xattr.h"

#include <sys/xattr.h>

enum { SYMLINK_LIMIT = 40, TEXT_LIMIT = 64 << 20, FIXED_TIME = 315532800 /* 1980 */ };

bool pb_is_opaque(const char *dir)
{
    char value = 0;
    return lgetxattr(dir, PB_OPAQUE_XATTR, &value, 1) == 1 && value == 'y';
}

char *pb_stack_child(const pb_strings *folders, const char *name, struct stat *status,
                     pb_strings *merged)
{
    PB_AUTO(pb_strings) copies = {0};
    for (size_t i = folders->count; i--;) {
        PB_AUTO_FREE char *path = pb_path_join(folders->items[i], name);
        struct stat found;
        if (lstat(path, &found) < 0)
            continue;
        if (pb_is_whiteout(&found) || (copies.count && !S_ISDIR(found.st_mode)))
            break;
        if (!copies.count)
            *status = found;
        if (!S_ISDIR(found.st_mode) || !merged)
            return PB_STEAL(path);
        pb_strings_add(&copies, path);
        if (pb_is_opaque(path))
            break;
    }
    for (size_t i = copies.count; i--;)
        pb_strings_add(merged, copies.items[i]);
    return copies.count ? pb_copy(copies.items[0]) : NULL;
}

int pb_stack_list(const pb_strings *folders, pb_strings *names)
{
    PB_AUTO(pb_strings) all = {0};
    PB_EACH (folder, *folders) {
        PB_AUTO_CLOSE int fd = pb_file_open(*folder, O_RDONLY | O_DIRECTORY);
        PB_TRY(fd);
        PB_TRY(pb_directory_list(fd, *folder, &all));
    }
    PB_EACH (name, all) {
        if (name != all.items && pb_equal(*name, name[-1]))
            continue;
        struct stat status;
        PB_AUTO_FREE char *path = pb_stack_child(folders, *name, &status, NULL);
        if (path)
            pb_strings_add(names, *name);
    }
    return 0;
}

static char *join_parts(const pb_strings *parts, size_t from, size_t to)
{
    return pb_strings_join(&(pb_strings){parts->items + from, to - from}, "/");
}

/* Walks `*path` up to its first symlink or "..". If it meets one, rewrites the path without it
 * and returns false. */
static bool walk_once(const pb_strings *stack, char **path, char **host_path)
{
    PB_AUTO(pb_strings) parts = pb_split(*path, "/");
    PB_AUTO(pb_strings) folders = {0};
    pb_strings_extend(&folders, (const char *const *)stack->items);
    for (size_t i = 0; i < parts.count; i++) {
        if (pb_equal(parts.items[i], "."))
            continue;
        pb_strings merged = {0};
        struct stat status = {0};
        bool up = pb_equal(parts.items[i], "..");
        free(*host_path);
        *host_path = up ? NULL : pb_stack_child(&folders, parts.items[i], &status, &merged);
        pb_strings_release(&folders);
        folders = merged;
        if (!up && !S_ISLNK(status.st_mode))
            continue;
        PB_AUTO_FREE char *target =
            up ? NULL : pb_entry_target(&(pb_entry){AT_FDCWD, *host_path, *path});
        PB_AUTO_FREE char *walked = join_parts(&parts, 0, target && *target == '/' ? 0 : i);
        PB_AUTO_FREE char *clean = pb_path_inside(walked);
        PB_AUTO_FREE char *before = up ? pb_path_parent(clean) : pb_copy(clean);
        PB_AUTO_FREE char *after = join_parts(&parts, i + 1, parts.count);
        free(*path);
        *path = pb_format("%s/%s/%s", before, target ?: "", after);
        free(PB_STEAL(*host_path));
        return false;
    }
    return true;
}

char *pb_stack_find(const pb_strings *stack, const char *path, char **resolved)
{
    PB_AUTO_FREE char *current = pb_copy(path);
    char *host_path = NULL;
    for (int links = 0; links < SYMLINK_LIMIT && !walk_once(stack, &current, &host_path); links++)
        continue;
    if (resolved)
        *resolved = pb_path_inside(current) ?: pb_path_inside(path);
    return host_path;
}

pb_strings pb_stack_folders(const pb_strings *stack, const char *path)
{
    PB_AUTO_FREE char *resolved = NULL;
    free(pb_stack_find(stack, path, &resolved));
    PB_AUTO(pb_strings) parts = pb_split(resolved ?: "", "/");
    pb_strings folders = {0};
    pb_strings_extend(&folders, (const char *const *)stack->items);
    PB_EACH (part, parts) {
        pb_strings merged = {0};
        free(pb_stack_child(&folders, *part, &(struct stat){0}, &merged));
        pb_strings_release(&folders);
        folders = merged;
    }
    return folders;
}

int pb_stack_list_at(const pb_strings *stack, const char *path, pb_strings *names)
{
    PB_AUTO(pb_strings) folders = pb_stack_folders(stack, path);
    return pb_stack_list(&folders, names);
}

bool pb_stack_has(const pb_strings *stack, const char *path)
{
    PB_AUTO_FREE char *host_path = pb_stack_find(stack, path, NULL);
    return host_path != NULL;
}

int pb_stack_read(const pb_strings *stack, const char *path, pb_buffer *content)
{
    PB_AUTO_FREE char *host_path = pb_stack_find(stack, path, NULL);
    struct stat status;
    bool is_file = host_path && lstat(host_path, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? pb_file_read(host_path, TEXT_LIMIT, content) : 0;
}

void pb_stack_read_owner(const char *dir, struct stat *status)
{
    char text[32] = "", *gid;
    if (lgetxattr(dir, PB_OWNER_XATTR, text, sizeof text - 1) <= 0)
        return;
    status->st_uid = strtoul(text, &gid, 10);
    status->st_gid = strtoul(gid + (*gid == ':'), NULL, 10);
}

static int copy_folder_metadata(const pb_strings *copies, const char *dir, time_t *time)
{
    struct stat model = {.st_mode = 0755}, status;
    PB_AUTO(pb_xattrs) xattrs = {0};
    for (size_t i = copies->count; i--;) {
        if (lstat(copies->items[i], &status) < 0 || pb_is_implied(&status))
            continue;
        PB_AUTO_CLOSE int original = pb_file_open(copies->items[i], O_RDONLY | O_DIRECTORY);
        PB_TRY(original);
        PB_TRY(pb_xattrs_read(original, copies->items[i], &xattrs));
        model = status;
        *time = model.st_mtime;
        pb_stack_read_owner(copies->items[i], &model);
        break;
    }
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    pb_folder_set_owner(fd, model.st_uid, model.st_gid);
    PB_EACH (xattr, xattrs)
        if (fsetxattr(fd, xattr->name, xattr->value.data, xattr->value.size, 0) < 0)
            return pb_fail_errno("cannot set the attribute %s of %s", xattr->name, dir);
    return fchmod(fd, model.st_mode & 07777) < 0 ? pb_fail_errno("cannot prepare %s", dir) : 0;
}

int pb_stack_copy_metadata(const pb_strings *stack, const char *dir)
{
    PB_AUTO(pb_strings) names = {0};
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    PB_TRY(pb_directory_list(fd, dir, &names));
    PB_EACH (name, names) {
        PB_AUTO_FREE char *path = pb_path_join(dir, *name);
        PB_AUTO(pb_strings) copies = {0};
        struct stat status;
        time_t time = FIXED_TIME;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            free(pb_stack_child(stack, *name, &status, &copies));
            PB_TRY(pb_stack_copy_metadata(&copies, path));
            PB_TRY(copy_folder_metadata(&copies, path, &time));
        }
        PB_TRY(pb_entry_set_time(&(pb_entry){fd, *name, path}, time));
    }
    return 0;
}
