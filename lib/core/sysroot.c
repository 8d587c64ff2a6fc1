#include "core/sysroot.h"

#include "core/file.h"

#include <dirent.h>

#define PATH_BELOW(path, root, format)                                                             \
    PB_FORMAT_ARGUMENTS(relative_, format);                                                        \
    PB_AUTO_FREE char *(path) = pb_path_join(root, relative_)

char *pb_sys_read_in(int folder, const char *name)
{
    char text[16 << 10];
    PB_AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (size < 0)
        return NULL;
    text[size] = '\0';
    return pb_copy(pb_trim(text));
}

int pb_sys_folder(const char *root, const char *format, ...)
{
    PATH_BELOW(path, root, format);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

char *pb_sys_read(const char *root, const char *format, ...)
{
    PATH_BELOW(path, root, format);
    return pb_sys_read_in(AT_FDCWD, path);
}

long pb_sys_number(const char *root, const char *format, ...)
{
    PATH_BELOW(path, root, format);
    PB_AUTO_FREE char *text = pb_sys_read_in(AT_FDCWD, path);
    return text && *text ? strtol(text, NULL, 0) : -1;
}

pb_strings pb_sys_list(const char *root, const char *format, ...)
{
    PATH_BELOW(path, root, format);
    pb_strings names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (*entry->d_name != '.')
            pb_strings_add(&names, entry->d_name);
    closedir(folder);
    pb_strings_sort_versions(&names);
    return names;
}

bool pb_sys_has(const char *root, const char *format, ...)
{
    PATH_BELOW(path, root, format);
    return pb_file_exists(path);
}

/* access() asks the device cgroup too, and unlike open() wakes no GPU. */
bool pb_sys_may_open(const char *root, const char *format, ...)
{
    PB_AUTO_FREE char *devices = pb_path_join(root, "dev");
    PATH_BELOW(path, devices, format);
    return access(path, R_OK | W_OK) == 0 || !pb_file_exists(devices);
}

const char *pb_sys_field(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        const char *rest = pb_after(line += *line == '\n', key);
        if (rest && (*rest == ' ' || *rest == '\t'))
            return rest + strspn(rest, " \t");
    }
    return NULL;
}
