/* Writes chosen files to a folder. */
#include "ops/selection.h"

#include "core/progress.h"

int pb_selected_file_create(const pb_selected_file *file, int parent, const char *name,
                            bool with_content)
{
    pb_entry source = {AT_FDCWD, file->host, file->host};
    mode_t mode = file->status.st_mode;
    if (S_ISLNK(mode)) {
        PB_AUTO_FREE char *target = pb_entry_target(&source);
        return !target                               ? -1
               : symlinkat(target, parent, name) < 0 ? pb_fail_errno("cannot make %s", name)
                                                     : 0;
    }
    if (S_ISFIFO(mode))
        return mkfifoat(parent, name, 0600) < 0 ? pb_fail_errno("cannot make %s", name) : 0;
    if (!S_ISREG(mode))
        return pb_fail("%s is a device, which a layer of ours cannot hold", file->host);
    PB_AUTO_CLOSE int to = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return pb_fail_errno("cannot create %s", name);
    if (!with_content)
        return 0;
    PB_AUTO_CLOSE int from = pb_entry_open(&source);
    return from < 0 ? -1 : pb_copy_bytes(from, to, name);
}

static int write_entry(const pb_selected_file *file, int parent)
{
    const char *name = pb_path_name(file->path);
    struct stat old;
    bool is_folder = S_ISDIR(file->status.st_mode);
    if (fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(old.st_mode) && is_folder)
        return 0;
    PB_TRY(pb_tree_remove_at(parent, name));
    if (!is_folder)
        return pb_selected_file_create(file, parent, name, true);
    return mkdirat(parent, name, 0700) < 0 ? pb_fail_errno("cannot make %s", file->path) : 0;
}

/* If the owner cannot be kept, setuid and setgid are cleared, or they would grant the new owner's
 * rights. */
static int set_metadata(const pb_selected_file *file, int parent, bool keeps_owners)
{
    const struct stat *status = &file->status;
    const char *name = pb_path_name(file->path);
    keeps_owners = keeps_owners &&
                   fchownat(parent, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) == 0;
    if ((!S_ISLNK(status->st_mode) &&
         fchmodat(parent, name, status->st_mode & (keeps_owners ? 07777 : 01777), 0) < 0) ||
        utimensat(parent, name, (struct timespec[]){status->st_mtim, status->st_mtim},
                  AT_SYMLINK_NOFOLLOW) < 0)
        return pb_fail_errno("cannot set the mode and time of %s", file->path);
    return 0;
}

static int open_parent(int root, const pb_selected_file *file)
{
    PB_AUTO_FREE char *path = pb_path_parent(file->path);
    return pb_tree_open_directory(root, path);
}

int pb_match_write(const pb_match *match, const char *dir, bool keeps_owners)
{
    PB_AUTO_CLOSE int root = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(root);
    for (size_t i = 1; i < match->files.count; i++) {
        PB_AUTO_CLOSE int parent = open_parent(root, &match->files.items[i]);
        PB_TRY(parent < 0 ? -1 : write_entry(&match->files.items[i], parent));
    }
    /* A folder gets its mode and time after all that is in it. */
    for (size_t i = match->files.count; --i;) {
        PB_AUTO_CLOSE int parent = open_parent(root, &match->files.items[i]);
        PB_TRY(parent < 0 ? -1 : set_metadata(&match->files.items[i], parent, keeps_owners));
    }
    return 0;
}

int pb_view_write(const pb_view *view, const char *path, const char *dir, bool keeps_owners)
{
    PB_AUTO(pb_matches) matches = {0};
    PB_TRY(pb_select(view, &(pb_request){path, .is_literal = true}, &matches));
    const pb_match *match = matches.items;
    if (!S_ISDIR(match->files.items->status.st_mode))
        return pb_fail("%s is no folder", path);
    return pb_match_write(match, dir, keeps_owners);
}
