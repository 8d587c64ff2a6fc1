#include "build/files/file_pruning.h"

#include "build/prune.h"
#include "source/xattr.h"

#include <sys/xattr.h>

static int copy_with_attributes(const pb_entry *file, const char *to)
{
    PB_TRY(pb_make_parent(to) ?: pb_file_copy(file->name, to));
    PB_AUTO_CLOSE int fd = pb_entry_open(file);
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_TRY(fd < 0 ? -1 : pb_xattrs_read(fd, file->path, &xattrs));
    PB_EACH (xattr, xattrs)
        if (setxattr(to, xattr->name, xattr->value.data, xattr->value.size, 0) < 0)
            return pb_fail_errno("cannot set the attribute %s of %s", xattr->name, to);
    return 0;
}

int pb_file_list_prune(pb_file_list *list, pb_step *step, const char *dir)
{
    PB_EACH (one, list->files) {
        pb_entry file = {AT_FDCWD, one->host_path, one->path, one->status};
        bool is_replaced =
            one + 1 < list->files.items + list->files.count && pb_equal(one->path, one[1].path);
        int touched = S_ISREG(one->status.st_mode) && !is_replaced
                          ? pb_prune_may_touch(step->build, &file)
                          : 0;
        PB_TRY(touched);
        PB_AUTO_FREE char *copy = pb_path_join(dir, one->path);
        PB_TRY(touched ? copy_with_attributes(&file, copy) : 0);
    }
    PB_AUTO(pb_strings) changed = {0};
    PB_TRY(pb_step_prune(step, dir, &changed));
    PB_AUTO_JSON json_t *is_changed = json_object();
    PB_EACH (path, changed)
        json_object_set_new_nocheck(is_changed, *path, json_true());
    size_t kept = 0;
    PB_EACH (one, list->files) {
        struct stat status = one->status;
        if (json_object_get(is_changed, one->path)) {
            free(one->host_path);
            one->host_path = pb_path_join(dir, one->path);
            if (stat(one->host_path, &status) < 0) {
                free(one->host_path);
                free(one->path);
                continue;
            }
        }
        one->status.st_size = status.st_size;
        list->files.items[kept++] = *one;
    }
    list->files.count = kept;
    return 0;
}
