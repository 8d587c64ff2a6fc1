#include "sandbox/tmp.h"

#include "core/digest.h"
#include "core/file.h"
#include "core/path.h"
#include "sandbox/stack.h"

#include <fcntl.h>

static char *place_of(const char *dir, size_t index)
{
    return pb_format("%s/t%zu", dir, index);
}

/* Mount options must fit one page, so each folder has a short name in the scratch folder. */
static int add_folder(pb_sandbox *self, const char *dir)
{
    pb_strings_take(&self->tmp, place_of(self->scratch.path, self->tmp.count));
    const char *place = pb_tmp_top(self);
    return (dir ? symlink(dir, place) : mkdir(place, 0700)) < 0
               ? pb_fail_errno("cannot make %s", place)
               : 0;
}

int pb_tmp_push_layer(pb_sandbox *self, const char *dir)
{
    if (self->on_host)
        return 0;
    if (dir)
        PB_TRY(pb_make_directories(dir));
    PB_TRY(add_folder(self, dir));
    return chmod(pb_tmp_top(self), 01777) < 0 ? pb_fail_errno("cannot prepare /tmp") : 0;
}

int pb_tmp_open(pb_sandbox *self)
{
    PB_AUTO(pb_strings) folders = {0};
    PB_AUTO(pb_strings) names = {0};
    free(pb_stack_child(&self->stack, "tmp", &(struct stat){0}, &folders));
    PB_TRY(pb_stack_list(&folders, &names));
    PB_EACH (folder, folders)
        if (names.count)
            PB_TRY(add_folder(self, *folder));
    self->tmp_of_image = self->tmp.count;
    return pb_tmp_push_layer(self, NULL);
}

const char *pb_tmp_top(const pb_sandbox *self)
{
    return self->tmp.items[self->tmp.count - 1];
}

int pb_tmp_move(pb_sandbox *self, const char *dir)
{
    for (size_t i = self->tmp_of_image; i < self->tmp.count; i++) {
        PB_AUTO_FREE char *to = place_of(dir, i - self->tmp_of_image);
        if (rename(self->tmp.items[i], to) < 0)
            return pb_fail_errno("cannot move %s", self->tmp.items[i]);
    }
    return 0;
}

int pb_tmp_start_from(pb_sandbox *self, const char *dir)
{
    for (size_t i = 0;; i++) {
        PB_AUTO_FREE char *layer = place_of(dir, i);
        if (!pb_is_directory(layer))
            return pb_tmp_push_layer(self, NULL);
        PB_TRY(add_folder(self, layer));
    }
}

static bool is_unchanged(const char *before, const struct stat *old, const char *after,
                         const struct stat *now)
{
    pb_digest first, second;
    return pb_equal(before, after) ||
           (S_ISREG(old->st_mode) && S_ISREG(now->st_mode) && old->st_size == now->st_size &&
            pb_digest_of_file(before, &first) == 0 && pb_digest_of_file(after, &second) == 0 &&
            pb_digest_equal(&first, &second));
}

static int apply_deletions(const pb_strings *before, const pb_strings *after, const char *dir)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(before, &names));
    PB_EACH (name, names) {
        struct stat old, now = {0};
        PB_AUTO(pb_strings) old_folders = {0};
        PB_AUTO(pb_strings) new_folders = {0};
        PB_AUTO_FREE char *old_path = pb_stack_child(before, *name, &old, &old_folders);
        PB_AUTO_FREE char *new_path = pb_stack_child(after, *name, &now, &new_folders);
        PB_AUTO_FREE char *path = pb_path_join(dir, *name);
        if (old_folders.count && new_folders.count) {
            PB_TRY(apply_deletions(&old_folders, &new_folders, path));
        } else if (!is_unchanged(old_path, &old, new_path, &now)) {
            bool is_emptied = S_ISREG(now.st_mode) && !now.st_size;
            PB_TRY(pb_make_directories(dir));
            if ((is_emptied ? mknod(path, S_IFREG, 0) : pb_whiteout_make(AT_FDCWD, path)) < 0 ||
                (is_emptied && chmod(path, now.st_mode & 0777) < 0))
                return pb_fail_errno("cannot make %s", path);
        }
    }
    return 0;
}

int pb_tmp_apply_deletions(const pb_sandbox *self)
{
    PB_AUTO(pb_scratch) changes = {0};
    if (!self->tmp_of_image)
        return 0;
    PB_TRY(pb_scratch_make(&changes, self->scratch.path));
    PB_AUTO_FREE char *made = pb_path_join(changes.path, "tmp");
    PB_AUTO_FREE char *place = pb_path_join(self->upper, "tmp");
    PB_TRY(apply_deletions(&(pb_strings){self->tmp.items, self->tmp_of_image}, &self->tmp, made));
    PB_TRY(pb_stack_copy_metadata(&self->stack, changes.path));
    PB_TRY(pb_tree_remove(place));
    return rename(made, place) < 0 && errno != ENOENT ? pb_fail_errno("cannot make %s", place) : 0;
}
