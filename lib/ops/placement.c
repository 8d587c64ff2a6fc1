#include "ops/placement.h"

#include "ops/mode.h"
#include "sandbox/stack.h"
#include "source/xattr.h"

#include <sys/xattr.h>

int pb_placement_open(pb_placement *self, const char *work_dir)
{
    self->note_of = json_object();
    self->first_names = json_object();
    PB_TRY(pb_scratch_make(&self->tree, work_dir));
    pb_strings_add(&self->stack, self->tree.path);
    return 0;
}

void pb_placement_release(pb_placement *self)
{
    pb_strings_release(&self->stack);
    pb_scratch_release(&self->tree);
    PB_EACH (note, self->notes)
        free(note->host);
    free(self->notes.items);
    json_decref(self->note_of);
    json_decref(self->first_names);
    free(self->last_folder);
    pb_strings_release(&self->last_copies);
}

static pb_selected_file *note_at(const pb_placement *self, const char *path)
{
    const json_t *index = json_object_get(self->note_of, path);
    return index ? &self->notes.items[json_integer_value(index)] : NULL;
}

static void note(pb_placement *self, const char *path, const char *host, struct stat status)
{
    json_object_set_new_nocheck(self->note_of, path, json_integer((json_int_t)self->notes.count));
    PB_PUSH(self->notes, (pb_selected_file){NULL, host ? pb_copy(host) : NULL, status});
}

/* Looks up `path`, which has no symlink in it. The last folder is cached, since most entries share
 * it. */
static char *look_at(pb_placement *self, const char *path, struct stat *status)
{
    PB_AUTO_FREE char *folder = pb_path_parent(path);
    if (!pb_equal(folder, self->last_folder)) {
        PB_AUTO(pb_strings) parts = pb_split(strchr(path, '/') ? folder : "", "/");
        pb_strings_release(&self->last_copies);
        pb_strings_extend(&self->last_copies, (const char *const *)self->stack.items);
        PB_EACH (part, parts) {
            pb_strings merged = {0};
            free(pb_stack_child(&self->last_copies, *part, status, &merged));
            pb_strings_release(&self->last_copies);
            self->last_copies = merged;
        }
        free(self->last_folder);
        self->last_folder = PB_STEAL(folder);
    }
    *status = (struct stat){0};
    return pb_stack_child(&self->last_copies, pb_path_name(path), status, NULL);
}

static int make_folder(pb_placement *self, const char *path)
{
    PB_AUTO_FREE char *place = pb_path_join(self->tree.path, path);
    return mkdir(place, 0700) < 0 && errno != EEXIST ? pb_fail_errno("cannot make /%s", path) : 0;
}

static struct stat as_asked(const pb_placement *self, struct stat status, bool with_mode)
{
    if (self->owner) {
        status.st_uid = self->owner->uid;
        status.st_gid = self->owner->gid;
    }
    if (self->mode && with_mode && !S_ISLNK(status.st_mode))
        pb_mode_apply(self->mode, &status.st_mode);
    return status;
}

/* What a folder that must be made on the way takes from --chown and --chmod. */
typedef enum { NEITHER, OWNER, OWNER_AND_MODE } asked;

/* Docker makes a missing parent with mkdir under umask 022. That ignores a symbolic mode, and
 * inherits the group of a setgid folder. */
static struct stat new_folder(const pb_placement *self, const char *path, asked takes)
{
    PB_AUTO_FREE char *above = pb_path_parent(path);
    const pb_selected_file *parent = note_at(self, above);
    struct stat status = {.st_mode = S_IFDIR | 0755};
    if (takes == OWNER_AND_MODE && self->mode && pb_only(self->mode, PB_DIGITS))
        status.st_mode = S_IFDIR | (strtoul(self->mode, NULL, 8) & 0755);
    if (parent && (parent->status.st_mode & S_ISGID)) {
        status.st_mode |= takes == NEITHER ? 0 : S_ISGID;
        status.st_gid = parent->status.st_gid;
    }
    return takes == NEITHER ? status : as_asked(self, status, false);
}

/* Existing parent folders go into the layer unchanged, so that they keep their metadata. */
static int lead_to(pb_placement *self, const char *path, asked takes)
{
    for (const char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        PB_AUTO_FREE char *part = pb_copy_n(path, end - path);
        const pb_selected_file *known = note_at(self, part);
        if (known && S_ISDIR(known->status.st_mode))
            continue;
        struct stat status;
        PB_AUTO_FREE char *old = look_at(self, part, &status);
        if (old && !S_ISDIR(status.st_mode))
            return pb_fail("/%s is no folder, so nothing can be put into it", part);
        if (old)
            pb_stack_read_owner(old, &status);
        else
            status = new_folder(self, part, takes);
        note(self, part, old, status);
        PB_TRY(make_folder(self, part));
    }
    return 0;
}

static int resolve(const pb_placement *self, const char *path, char **resolved, mode_t *type)
{
    PB_AUTO_FREE char *host = pb_stack_find(&self->stack, path, resolved);
    struct stat status = {0};
    if (!*resolved)
        return pb_fail("%s leads through too many symlinks", path);
    *type = !**resolved ? S_IFDIR : host && lstat(host, &status) == 0 ? status.st_mode & S_IFMT : 0;
    return 0;
}

int pb_place_folder(pb_placement *self, const char *path)
{
    PB_AUTO_FREE char *resolved = NULL;
    mode_t type;
    PB_TRY(resolve(self, path, &resolved, &type));
    return type == S_IFDIR ? 0 : lead_to(self, resolved, OWNER);
}

static int create_file(pb_placement *self, const pb_selected_file *file, const char *path,
                       const struct stat *status)
{
    PB_AUTO_FREE char *place = pb_path_join(self->tree.path, path);
    PB_AUTO_FREE char *inode =
        pb_format("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    bool has_links = S_ISREG(status->st_mode) && status->st_nlink > 1;
    const char *first = has_links ? pb_json_text(self->first_names, inode) : NULL;
    if (first)
        return link(first, place) < 0 ? pb_fail_errno("cannot make /%s", path) : 0;
    if (has_links)
        json_object_set_new(self->first_names, inode, json_string_nocheck(place));
    self->bytes += status->st_size;
    return pb_selected_file_create(file, AT_FDCWD, place, self->with_content);
}

static int place_entry(pb_placement *self, const pb_selected_file *file, const char *path,
                       bool replaces)
{
    struct stat old, status = as_asked(self, file->status, !replaces);
    free(look_at(self, path, &old));
    bool is_folder = S_ISDIR(status.st_mode);
    if (old.st_mode && S_ISDIR(old.st_mode) != is_folder && !replaces)
        return is_folder ? pb_fail("/%s is a %s, so a folder cannot be copied over it", path,
                                   S_ISLNK(old.st_mode) ? "symlink" : "file")
                         : pb_fail("/%s is a folder, so a file cannot be copied over it", path);
    if (old.st_mode && !(is_folder && S_ISDIR(old.st_mode))) {
        PB_AUTO_FREE char *place = pb_path_join(self->tree.path, path);
        PB_TRY(pb_tree_remove(place));
    }
    /* Hard links are kept only within one source. */
    status.st_dev ^= (dev_t)self->generation << 40;
    note(self, path, file->host, status);
    return is_folder ? make_folder(self, path) : create_file(self, file, path, &status);
}

int pb_place_match(pb_placement *self, const pb_match *match, const char *to)
{
    const pb_selected_file *top = match->files.items;
    PB_AUTO_FREE char *place = NULL;
    mode_t type;
    self->generation++;
    PB_TRY(resolve(self, to, &place, &type));
    if (S_ISDIR(top->status.st_mode)) {
        PB_TRY(lead_to(self, place, OWNER_AND_MODE));
        if (self->keeps_top && top->host)
            PB_TRY(place_entry(self, top, place, false));
        for (size_t i = 1; i < match->files.count; i++) {
            PB_AUTO_FREE char *path = pb_path_join(place, top[i].path);
            PB_TRY(place_entry(self, &top[i], path, false));
        }
        return 0;
    }
    bool goes_into = type == S_IFDIR || pb_ends_with(to, "/");
    PB_AUTO_FREE char *path = goes_into ? pb_path_join(place, match->name) : pb_copy(place);
    PB_AUTO_FREE char *folder = pb_copy_n(path, PB_MAX(pb_path_name(path) - path - 1, 0));
    return lead_to(self, folder, OWNER_AND_MODE) ?: place_entry(self, top, path, false);
}

int pb_place_archive(pb_placement *self, const pb_match *match, const char *to)
{
    PB_AUTO_FREE char *last = NULL, *folder = NULL;
    self->generation++;
    PB_TRY(pb_place_folder(self, to));
    for (size_t i = 1; i < match->files.count; i++) {
        const pb_selected_file *file = &match->files.items[i];
        if (pb_is_implied(&file->status))
            continue;
        PB_AUTO_FREE char *way =
            pb_format("%s/%.*s", to, (int)(pb_path_name(file->path) - file->path), file->path);
        if (!pb_equal(way, last)) {
            mode_t type;
            free(PB_STEAL(folder));
            PB_TRY(resolve(self, way, &folder, &type) ?: lead_to(self, folder, NEITHER));
            free(last);
            last = PB_STEAL(way);
        }
        PB_AUTO_FREE char *path = pb_path_join(folder, pb_path_name(file->path));
        PB_TRY(place_entry(self, file, path, true));
    }
    return 0;
}

/* The owner comes first, since changing it clears capabilities and the setuid bit. */
static int finish_open(const pb_entry *entry, const pb_selected_file *wanted)
{
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    if (fchown(fd, wanted->status.st_uid, wanted->status.st_gid) < 0 &&
        S_ISDIR(entry->status.st_mode))
        pb_folder_set_owner(fd, wanted->status.st_uid, wanted->status.st_gid);
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_AUTO_CLOSE int source =
        wanted->host ? pb_entry_open(&(pb_entry){AT_FDCWD, wanted->host, wanted->host}) : -1;
    if (wanted->host)
        PB_TRY(source < 0 ? -1 : pb_xattrs_read(source, wanted->host, &xattrs));
    PB_EACH (xattr, xattrs)
        if (fsetxattr(fd, xattr->name, xattr->value.data, xattr->value.size, 0) < 0 &&
            errno == ENOSPC)
            return pb_fail_errno("cannot set the attribute %s of /%s", xattr->name, entry->path);
    return 0;
}

static int finish_entry(const pb_entry *entry, void *context)
{
    const pb_selected_file *wanted = note_at(context, entry->path);
    const struct stat *status = &wanted->status;
    if (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode))
        PB_TRY(finish_open(entry, wanted));
    else if (fchownat(entry->parent, entry->name, status->st_uid, status->st_gid,
                      AT_SYMLINK_NOFOLLOW) < 0 &&
             errno == ENOSPC)
        return pb_fail_errno("cannot set the owner of /%s", entry->path);
    if ((!S_ISLNK(status->st_mode) &&
         fchmodat(entry->parent, entry->name, status->st_mode & 07777, 0) < 0) ||
        utimensat(entry->parent, entry->name, (struct timespec[]){status->st_mtim, status->st_mtim},
                  AT_SYMLINK_NOFOLLOW) < 0)
        return pb_fail_errno("cannot set the mode and time of /%s", entry->path);
    return 0;
}

int pb_placement_finish(pb_placement *self)
{
    return pb_tree_walk(self->tree.path, finish_entry, NULL, self);
}

int pb_placement_adjust(pb_entry *entry, void *placement)
{
    const pb_selected_file *wanted = note_at(placement, entry->path);
    entry->status = wanted->status;
    if (S_ISREG(wanted->status.st_mode)) {
        entry->parent = AT_FDCWD;
        entry->name = wanted->host;
    }
    return 0;
}
