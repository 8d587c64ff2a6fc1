#include "build/normal_form.h"

#include "build/host_driver.h"
#include "build/left_out.h"
#include "sandbox/stack.h"
#include "source/xattr.h"

#include <sys/xattr.h>

enum { MOST_NAMED = 10 };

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
        if (pb_whiteout_make(fd, *name) < 0 && errno != EEXIST)
            return pb_fail_errno("cannot make a whiteout in /%s", path);
    return 0;
}

static int apply_to_children(pb_normal_form *form, int fd, const char *path,
                             const pb_strings *lower, bool opaque);

static bool has_one_owner(const pb_normal_form *form)
{
    return form->rules->component && !form->rules->owner.keeps;
}

typedef enum { KEEP, REMOVE, WHITE_OUT } action;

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
    PB_AUTO(pb_strings) names = {0};
    bool is_left_out = pb_inclusion_of(form->rules, entry) != PB_SHIPS;
    if (merged.count || is_left_out)
        PB_TRY(pb_directory_list(fd, entry->path, &names));
    if (is_left_out && !names.count)
        return old_path && !merged.count ? WHITE_OUT : REMOVE;
    if (!merged.count)
        return KEEP;
    bool same_owner = old.st_uid == entry->status.st_uid && old.st_gid == entry->status.st_gid;
    pb_stack_read_owner(old_path, &old);
    /* A folder that the component has recreated, or given to its `owner`, belongs to the
     * component. */
    const pb_owner *owner = &form->rules->owner;
    bool is_taken = opaque || (!same_owner && entry->status.st_uid == owner->uid &&
                               entry->status.st_gid == owner->gid);
    bool is_given_away = is_taken && (old.st_uid != owner->uid || old.st_gid != owner->gid);
    /* With a single uid, a folder's owner is only stored metadata. With subordinate ids, it is
     * real. */
    if (has_one_owner(form) ? !is_taken : same_owner)
        json_object_set_new_nocheck(
            form->old_folders, entry->path,
            json_pack("[I, I]", (json_int_t)old.st_uid, (json_int_t)old.st_gid));
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_TRY(pb_xattrs_read(fd, entry->path, &xattrs));
    bool repeats_below = !names.count && !xattrs.count && old.st_mode == entry->status.st_mode &&
                         (has_one_owner(form) ? !is_given_away : same_owner);
    return repeats_below ? REMOVE : KEEP;
}

/* Leaving out a file uncovers the one below it, which the step may have meant to remove. */
static action action_for_file(pb_normal_form *form, const pb_entry *entry, const pb_strings *lower,
                              bool in_opaque)
{
    pb_inclusion inclusion = pb_inclusion_of(form->rules, entry);
    if (inclusion == PB_SHIPS)
        return KEEP;
    const struct stat *now = &entry->status;
    struct stat old = {0};
    PB_AUTO_FREE char *old_path = pb_stack_child(lower, entry->name, &old, NULL);
    bool is_emptied = S_ISREG(old.st_mode) && old.st_size &&
                      (S_ISLNK(now->st_mode) || (S_ISREG(now->st_mode) && !now->st_size));
    if (is_emptied)
        return KEEP;
    if (inclusion == PB_LEFT_OUT_WITH_WARNING) {
        const char *cached = entry->path + strlen(PB_USER_CACHE "/");
        PB_AUTO_FREE char *name = pb_copy_n(cached, strcspn(cached, "/"));
        if (!pb_strings_has(&form->left_out, name) && form->left_out.count < MOST_NAMED)
            pb_strings_add(&form->left_out, name);
    }
    return old_path && (in_opaque || (old.st_mode ^ now->st_mode) & S_IFMT) ? WHITE_OUT : REMOVE;
}

/* A layer has no ACLs, and hard links only between regular files. */
static bool loses_something(const pb_entry *entry)
{
    if (!S_ISREG(entry->status.st_mode) && !S_ISDIR(entry->status.st_mode))
        return entry->status.st_nlink > 1;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    return pb_xattrs_any_dropped(fd);
}

static int apply_to_entry(pb_normal_form *form, const pb_entry *entry, const pb_strings *lower,
                          bool in_opaque)
{
    if (pb_is_whiteout(&entry->status)) {
        form->has_python_metadata |= pb_is_python_metadata(entry->name);
        PB_AUTO_FREE char *hidden = pb_stack_child(lower, entry->name, &(struct stat){0}, NULL);
        /* A socket that stands for a whiteout is replaced by the kind that this file system
         * supports. */
        return !hidden ? REMOVE : S_ISSOCK(entry->status.st_mode) ? WHITE_OUT : KEEP;
    }
    int result = S_ISDIR(entry->status.st_mode)
                     ? apply_to_folder(form, entry, lower, in_opaque)
                     : (int)action_for_file(form, entry, lower, in_opaque);
    if (result != KEEP)
        return result;
    form->has_python_metadata |= pb_is_python_metadata(entry->name);
    if (!form->driver && pb_shadows_host_driver(entry->path))
        form->driver = pb_copy(entry->path);
    form->bytes += S_ISREG(entry->status.st_mode) ? entry->status.st_size : 0;
    form->differs_from_layer |= loses_something(entry);
    return form->rules->verbatim ? 0 : pb_entry_set_time(entry, form->epoch);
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
            return pb_fail_errno("cannot stat /%s", child);
        int result = apply_to_entry(form, &entry, lower, opaque);
        PB_TRY(result > KEEP ? pb_tree_remove_at(fd, *name) : result);
        if (result == WHITE_OUT && pb_whiteout_make(fd, *name) < 0)
            return pb_fail_errno("cannot make a whiteout in /%s", path);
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
    if (!old && !has_one_owner(form))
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
    form->differs_from_layer |= uid != entry->status.st_uid || gid != entry->status.st_gid;
    entry->status.st_uid = uid;
    entry->status.st_gid = gid;
    return 0;
}

void pb_normal_form_release(pb_normal_form *form)
{
    json_decref(form->old_folders);
    free(form->driver);
    pb_strings_release(&form->left_out);
}
