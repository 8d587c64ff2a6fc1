#include "core/user_files.h"

#include "core/path.h"

#include <fcntl.h>
#include <sys/stat.h>

static mode_t user_umask = 022;
static uid_t user_id;

void pb_umask_save(void)
{
    user_umask = umask(022);
    user_id = getuid();
}

uid_t pb_user_id(void)
{
    return user_id;
}

mode_t pb_user_mode(mode_t made)
{
    /* Under a default ACL the kernel ignores the umask, and the usual one must not undo that. */
    return user_umask == 022 ? made & 07777 : (made | 022) & ~user_umask & 07777;
}

void pb_user_file_adopt(const char *path)
{
    struct stat status;
    if (user_umask != 022 && stat(path, &status) == 0)
        chmod(path, pb_user_mode(status.st_mode));
}

int pb_user_file_open(pb_staged_file *file, const char *path)
{
    PB_TRY(pb_staged_file_open(file, path));
    pb_user_file_adopt(file->partial);
    return 0;
}

int pb_user_file_replace(const char *path, const void *data, size_t size)
{
    PB_AUTO(pb_staged_file) file = {0};
    PB_TRY(pb_user_file_open(&file, path));
    PB_TRY(pb_write_all(file.fd, data, size, path));
    return pb_staged_file_commit(&file);
}

int pb_user_make_directories(const char *path)
{
    if (pb_is_directory(path))
        return 0;
    if (errno == ENOENT && strchr(path, '/'))
        PB_TRY(pb_user_make_parent(path));
    PB_TRY(pb_make_directories(path));
    pb_user_file_adopt(path);
    return 0;
}

int pb_user_make_parent(const char *path)
{
    PB_AUTO_FREE char *parent = pb_path_parent(path);
    return pb_user_make_directories(parent);
}

int pb_user_file_link_or_copy(const char *from, const char *to)
{
    PB_AUTO_CLOSE int input = pb_file_open(from, O_RDONLY);
    PB_TRY(input);
    PB_AUTO_FREE char *parent = pb_path_parent(to);
    struct stat file, folder;
    mode_t mode = pb_user_mode(0644);
    if (fstat(input, &file) == 0 && stat(parent, &folder) == 0 &&
        (!(folder.st_mode & S_ISGID) || folder.st_gid == file.st_gid) &&
        ((file.st_mode & 07777) == mode || (file.st_nlink == 1 && fchmod(input, mode) == 0)) &&
        link(from, to) == 0)
        return 0;
    PB_AUTO(pb_staged_file) output = {0};
    PB_TRY(pb_user_file_open(&output, to));
    PB_TRY(pb_copy_bytes(input, output.fd, to));
    return pb_staged_file_commit(&output);
}
