#include "build/files/file_places.h"

#include "sandbox/stack.h"

#include <fnmatch.h>

static bool matches(const char *patterns, const char *path, int flags)
{
    PB_AUTO(pb_strings) list = pb_split(patterns, " ");
    PB_EACH (pattern, list)
        if (fnmatch(*pattern, path, flags) == 0)
            return true;
    return false;
}

pb_place_risk pb_file_place_risk(const char *path, bool is_folder)
{
    static const char special[] =
        "bin sbin lib lib32 lib64 usr/sbin usr/lib64 usr/local/man usr/local/cuda* opt/rocm* tmp "
        "run root home var/run var/lock var/tmp var/mail var/local var/spool";
    /* A file that is sent to one of these is meant to go into it. */
    static const char folders[] = "*.d bin sbin lib include share local etc src";
    static const char plain[] = "*.* etc/*.* etc/*.d/* usr/bin/* usr/local/bin/* usr/local/etc/*.*";
    if (matches(special, path, FNM_LEADING_DIR) ||
        (!is_folder && (matches(folders, pb_path_name(path), 0) || !strpbrk(path, "/."))))
        return PB_PLACE_SPECIAL;
    return !is_folder && matches(plain, path, FNM_PATHNAME) ? PB_PLACE_PLAIN : PB_PLACE_UNKNOWN;
}

typedef struct {
    pb_strings seen, real; /* the stack without the components, and with them */
    const char *upper;
    bool made_folders;
} comparison;

static void comparison_release(comparison *self)
{
    pb_strings_release(&self->seen);
    pb_strings_release(&self->real);
}

static bool find_folder(const pb_strings *stack, const char *path, struct stat *status)
{
    PB_AUTO_FREE char *found = pb_stack_find(stack, path, NULL);
    return found && lstat(found, status) == 0 && S_ISDIR(status->st_mode);
}

static int copy_folder(comparison *self, const char *path)
{
    struct stat status;
    if (pb_equal(path, ".") || !find_folder(&self->real, path, &status))
        return 0;
    PB_AUTO_FREE char *parent = pb_path_parent(path);
    PB_AUTO_FREE char *copy = pb_path_join(self->upper, path);
    PB_TRY(copy_folder(self, parent));
    PB_TRY(pb_make_directories(copy));
    self->made_folders = true;
    if (chown(copy, status.st_uid, status.st_gid) < 0 || chmod(copy, status.st_mode & 07777) < 0)
        return pb_fail_errno("cannot restore /%s", path);
    return 0;
}

static int restore_folders(comparison *self, const char *path)
{
    if (!*path || pb_equal(path, "."))
        return 0;
    struct stat real, seen;
    if (!find_folder(&self->seen, path, &seen))
        seen = (struct stat){.st_mode = S_IFDIR | 0755};
    if (find_folder(&self->real, path, &real) &&
        (real.st_mode != seen.st_mode || real.st_uid != seen.st_uid || real.st_gid != seen.st_gid))
        return copy_folder(self, path);
    PB_AUTO_FREE char *parent = pb_path_parent(path);
    return restore_folders(self, parent);
}

static int reconcile_entry(comparison *self, const pb_file_entry *file)
{
    const char *to = file->to.text;
    bool names_folder = pb_is_directory(file->from.text) || pb_ends_with(to, "/");
    struct stat unused;
    if (!names_folder && find_folder(&self->real, to, &unused) &&
        !find_folder(&self->seen, to, &unused))
        return pb_fail_at(file->to.at, "a component has made %s a folder; write %s/", to, to);
    PB_AUTO_FREE char *folder = names_folder ? pb_copy(to) : pb_path_parent(to);
    PB_AUTO_FREE char *expected = NULL;
    PB_AUTO_FREE char *actual = NULL;
    free(pb_stack_find(&self->seen, folder, &expected));
    free(pb_stack_find(&self->real, folder, &actual));
    if (!pb_equal(expected, actual))
        return pb_fail("files writes to %s, which a component has made lead to /%s; name that "
                       "folder under \"to\"",
                       folder, actual);
    return restore_folders(self, actual);
}

int pb_file_places_reconcile(const pb_files *files, const pb_sandbox *last, bool *made_folders)
{
    if (!files->step)
        return 0;
    const pb_build *build = files->step->build;
    PB_AUTO(comparison) self = {.upper = last->upper};
    PB_TRY(pb_steps_unpack(&files->step->below, &self.seen));
    PB_TRY(pb_steps_unpack(&files->step->below, &self.real));
    PB_TRY(pb_steps_unpack(&build->components, &self.real));
    PB_EACH (file, build->recipe->files)
        PB_TRY(reconcile_entry(&self, file));
    *made_folders = self.made_folders;
    return 0;
}
