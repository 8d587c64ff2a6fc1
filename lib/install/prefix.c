#include "install/prefix.h"

#include "core/tree.h"
#include "core/user_files.h"

#define OWN ".primusbuild"
#define CURRENT OWN "/current"

enum { INSTALL_FORMAT = 1 };

static char *link_target(const char *dir, const char *name)
{
    PB_AUTO_FREE char *path = pb_path_join(dir, name);
    char *target = pb_entry_target(&(pb_entry){AT_FDCWD, path, path});
    pb_error_clear();
    return target;
}

static bool is_our_link(const pb_prefix *self, const char *name)
{
    PB_AUTO_FREE char *target = link_target(self->dir, name);
    return target && pb_after(target, CURRENT "/");
}

static int require_free(const pb_prefix *self, const pb_strings *names)
{
    PB_EACH (name, *names) {
        PB_AUTO_FREE char *path = pb_path_join(self->dir, *name);
        if (lstat(path, &(struct stat){0}) == 0 && !is_our_link(self, *name))
            return pb_fail_usage("%s exists, and primusbuild did not install it; give --prefix a "
                                 "folder of its own",
                                 path);
    }
    return 0;
}

int pb_prefix_open(pb_prefix *self, const char *dir)
{
    PB_TRY(pb_user_make_directories(dir));
    *self = (pb_prefix){realpath(dir, NULL), .lock = -1};
    if (!self->dir)
        return pb_fail_errno("cannot use %s", dir);
    if (strpbrk(self->dir, ":;\n"))
        return pb_fail_usage("%s cannot go on a search path; choose a prefix without : or ;",
                             self->dir);
    PB_AUTO(pb_strings) usual = pb_split("bin lib include share", " ");
    PB_TRY(require_free(self, &usual));
    PB_AUTO_FREE char *lock = pb_path_join(self->dir, OWN "/lock");
    PB_TRY(pb_make_parent(lock));
    PB_TRY(self->lock = pb_file_lock(lock));
    PB_AUTO_FREE char *current = link_target(self->dir, CURRENT);
    self->spare = pb_format("%s/" OWN "/%s", self->dir, pb_equal(current, "a") ? "b" : "a");
    if (!current)
        return 0;
    self->live = pb_format("%s/" OWN "/%s", self->dir, current);
    PB_AUTO_FREE char *state = pb_format("%s.json", self->live);
    self->state = pb_json_read(state);
    pb_error_clear();
    if (json_integer_value(json_object_get(self->state, "install")) > INSTALL_FORMAT)
        return pb_fail_usage("%s was installed by a newer primusbuild", self->dir);
    return 0;
}

void pb_prefix_release(pb_prefix *self)
{
    if (!self->dir)
        return;
    free(self->dir);
    free(self->live);
    free(self->spare);
    json_decref(self->state);
    pb_close_descriptor(&self->lock);
}

static int replace_link(const pb_prefix *self, const char *name, const char *target)
{
    PB_AUTO_FREE char *path = pb_path_join(self->dir, name);
    PB_AUTO_FREE char *partial = pb_path_join(self->dir, OWN "/new-link");
    PB_TRY(pb_tree_remove(partial));
    if (symlink(target, partial) < 0 || rename(partial, path) < 0)
        return pb_fail_errno("cannot make %s", path);
    return 0;
}

static int remove_links_to_nothing(const pb_prefix *self, const pb_strings *kept)
{
    PB_AUTO_CLOSE int fd = pb_file_open(self->dir, O_RDONLY | O_DIRECTORY);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, self->dir, &names));
    PB_EACH (name, names)
        if (!pb_strings_has(kept, *name) && is_our_link(self, *name))
            PB_TRY(pb_tree_remove_at(fd, *name));
    return 0;
}

int pb_prefix_publish(const pb_prefix *self, const char *slot, const char *name,
                      const pb_digest *content)
{
    PB_AUTO_CLOSE int fd = pb_file_open(slot, O_RDONLY | O_DIRECTORY);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, slot, &names));
    PB_TRY(require_free(self, &names));
    if (slot != self->live && syncfs(fd) < 0)
        return pb_fail_errno("cannot sync %s", slot);
    PB_AUTO_FREE char *path = pb_format("%s.json", slot);
    PB_AUTO_JSON json_t *state = json_pack("{s:i, s:s, s:s}", "install", INSTALL_FORMAT, "name",
                                           name, "content", content->text);
    PB_TRY(pb_json_write(path, state));
    PB_EACH (top, names) {
        PB_AUTO_FREE char *target = pb_path_join(CURRENT, *top);
        PB_TRY(replace_link(self, *top, target));
    }
    PB_TRY(replace_link(self, CURRENT, pb_path_name(slot)));
    return remove_links_to_nothing(self, &names);
}
