#include "build/normal_form.h"

#include "build/shared_libraries.h"
#include "sandbox/stack.h"
#include "source/xattr.h"

#include <fnmatch.h>
#include <sys/xattr.h>

/* Files that differ from run to run, or that describe the build's host. */
static const char *const left_out_files[] = {
    "etc/hosts",
    "etc/resolv.conf",
    "etc/machine-id",
    "var/lib/dbus/machine-id",
    "var/cache/apt/*",
    "var/cache/debconf/*-old",
    "var/cache/fontconfig/*",
    "var/cache/ldconfig/*",
    "var/cache/man/*",
    "var/lib/apt/lists/*",
    "var/lib/dpkg/*-old",
    "var/lib/dpkg/lock*",
    "var/lib/dpkg/triggers/Lock",
    "var/log/alternatives.log",
    "var/log/apt/*",
    "var/log/dpkg.log",
    "var/log/fontconfig.log",
};

/* A .pyc file that is not hash-based holds its source's time, which is about to change. */
static bool is_timed_bytecode(const pb_entry *entry)
{
    if (!S_ISREG(entry->status.st_mode) || fnmatch("*__pycache__/*.pyc", entry->path, 0) != 0)
        return false;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    uint32_t magic_and_flags[2];
    return read(fd, magic_and_flags, sizeof magic_and_flags) == sizeof magic_and_flags &&
           !(magic_and_flags[1] & 1);
}

static bool is_left_out(const pb_layer_rules *rules, const pb_entry *entry)
{
    mode_t mode = entry->status.st_mode;
    const char *path = entry->path;
    if (S_ISDIR(mode))
        return pb_equal(path, "root/.cache");
    if (S_ISSOCK(mode) || S_ISBLK(mode) || is_timed_bytecode(entry))
        return true;
    if (!pb_after(path, "etc/") && !pb_after(path, "var/"))
        return false;
    for (size_t i = 0; i < PB_COUNT(left_out_files); i++)
        if (fnmatch(left_out_files[i], path, 0) == 0)
            return true;
    if (pb_equal(path, "etc/ld.so.cache"))
        return !rules->keep_linker_cache;
    /* A component's copies of these would list the build packages. A package's host keys would be
     * new each time, and known to all who have the image. */
    if (rules->component)
        return pb_equal(path, "var/lib/apt/extended_states") ||
               pb_after(path, "var/cache/debconf/");
    return pb_after(path, "etc/ssh/ssh_host_");
}

bool pb_is_python_metadata(const char *name)
{
    return pb_ends_with(name, ".dist-info") || pb_ends_with(name, ".egg-info");
}

/* Hides each name of the merged folder `lower` that the folder `fd` does not have. */
static int write_whiteouts(int fd, const char *path, const pb_strings *lower)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(lower, &names));
    PB_EACH (name, names)
        if (mknodat(fd, *name, S_IFCHR, 0) < 0 && errno != EEXIST)
            return pb_fail_errno("cannot make a whiteout in /%s", path);
    return 0;
}

static int apply_to_children(pb_normal_form *form, int fd, const char *path,
                             const pb_strings *lower, bool opaque);

/* Returns 1 if the folder only repeats what is below it. */
static int apply_to_folder(pb_normal_form *form, const pb_entry *entry, const pb_strings *lower,
                           bool in_opaque)
{
    PB_AUTO(pb_strings) merged = {0};
    struct stat old;
    PB_AUTO_FREE char *old_path = pb_stack_child(lower, entry->name, &old, &merged);
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    bool opaque = fremovexattr(fd, PB_OPAQUE_XATTR) == 0 || in_opaque;
    if (opaque)
        PB_TRY(write_whiteouts(fd, entry->path, &merged));
    PB_TRY(apply_to_children(form, fd, entry->path, &merged, opaque));
    if (!merged.count)
        return 0;
    bool same_owner = old.st_uid == entry->status.st_uid && old.st_gid == entry->status.st_gid;
    pb_stack_recall_owner(old_path, &old);
    /* With one uid, a folder's owner is only on record; with all, it is the real one. */
    if (form->rules->component || same_owner)
        json_object_set_new_nocheck(
            form->old_folders, entry->path,
            json_pack("[I, I]", (json_int_t)old.st_uid, (json_int_t)old.st_gid));
    PB_AUTO(pb_strings) names = {0};
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_TRY(pb_directory_list(fd, entry->path, &names));
    PB_TRY(pb_xattrs_read(fd, entry->path, &xattrs));
    return !form->rules->keep_folders && !names.count && !xattrs.count &&
           old.st_mode == entry->status.st_mode && (form->rules->component || same_owner);
}

/* Returns 1 if the entry is to be removed. */
static int apply_to_entry(pb_normal_form *form, const pb_entry *entry, const pb_strings *lower,
                          bool in_opaque)
{
    form->has_python_metadata |= pb_is_python_metadata(entry->name);
    if (pb_is_whiteout(&entry->status)) {
        PB_AUTO_FREE char *hidden = pb_stack_child(lower, entry->name, &(struct stat){0}, NULL);
        return !hidden;
    }
    if (is_left_out(form->rules, entry))
        return 1;
    if (!form->driver && pb_shadows_host_driver(entry->path))
        form->driver = pb_copy(entry->path);
    form->bytes += S_ISREG(entry->status.st_mode) ? entry->status.st_size : 0;
    int result =
        S_ISDIR(entry->status.st_mode) ? apply_to_folder(form, entry, lower, in_opaque) : 0;
    return result ?: pb_entry_set_time(entry, form->epoch);
}

static int apply_to_children(pb_normal_form *form, int fd, const char *path,
                             const pb_strings *lower, bool opaque)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, path, &names));
    PB_EACH (name, names) {
        PB_AUTO_FREE char *child = pb_path_join(path, *name);
        pb_entry entry = {fd, *name, child};
        if (fstatat(fd, *name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
            return pb_fail_errno("cannot look at /%s", child);
        int result = apply_to_entry(form, &entry, lower, opaque);
        PB_TRY(result > 0 ? pb_tree_remove_at(fd, *name) : result);
    }
    return 0;
}

int pb_normal_form_apply(pb_normal_form *form, const char *upper, const pb_strings *stack)
{
    form->old_folders = json_object();
    PB_AUTO_CLOSE int fd = pb_file_open(upper, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    return apply_to_children(form, fd, "", stack, false);
}

int pb_normal_form_set_owner(pb_entry *entry, void *context)
{
    pb_normal_form *form = context;
    const json_t *old = json_object_get(form->old_folders, entry->path);
    if (!old && !form->rules->component)
        return 0;
    uid_t uid = old ? json_integer_value(json_array_get(old, 0)) : form->rules->owner.uid;
    gid_t gid = old ? json_integer_value(json_array_get(old, 1)) : form->rules->owner.gid;
    mode_t mode = S_ISREG(entry->status.st_mode) ? entry->status.st_mode : 0;
    if ((mode & S_ISUID && !uid && entry->status.st_uid) ||
        (mode & S_ISGID && !gid && entry->status.st_gid))
        return pb_fail(
                   "/%s is setuid or setgid for %u:%u, and in the layer it would be so for root",
                   entry->path, entry->status.st_uid, entry->status.st_gid),
               pb_hint(
                   "all of a component's files belong to its `owner`; set that, or clear the bit");
    form->owners_differ |= uid != entry->status.st_uid || gid != entry->status.st_gid;
    entry->status.st_uid = uid;
    entry->status.st_gid = gid;
    return 0;
}

void pb_normal_form_release(pb_normal_form *form)
{
    json_decref(form->old_folders);
    free(form->driver);
}
