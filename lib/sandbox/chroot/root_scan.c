/* Finds what a command has changed in a root, and moves that to where an overlay would have put it.
 */
#include "sandbox/chroot/root.h"

#include "core/digest.h"
#include "sandbox/stack.h"
#include "source/xattr.h"

#include <sys/xattr.h>

/* A folder of the root, and its place among the changes. */
typedef struct folder {
    const pb_chroot_mounts *mounts;
    struct folder *parent; /* NULL at the top of a mount */
    const char *path, *inside;
    char *upper;      /* NULL if changes are discarded */
    pb_strings lower; /* the folders that lie below `upper` */
    bool has_changed;
} folder;

static void folder_release(folder *self)
{
    free(self->upper);
    pb_strings_release(&self->lower);
}

static void enter_mount(folder *self, const pb_chroot_mount *mount)
{
    self->parent = NULL;
    for (size_t i = 0; i + 1 < mount->layers.count; i++)
        pb_strings_add(&self->lower, mount->layers.items[i]);
    self->upper = mount->is_writable ? pb_copy(mount->layers.items[mount->layers.count - 1]) : NULL;
}

/* As an overlay does, this makes each folder on the way. Their metadata follow when they are left.
 */
static int copy_up(folder *self)
{
    if (self->has_changed)
        return 0;
    self->has_changed = true;
    if (self->parent && !pb_is_directory(self->upper))
        PB_TRY(copy_up(self->parent));
    return mkdir(self->upper, 0700) < 0 && errno != EEXIST
               ? pb_fail_errno("cannot make %s", self->upper)
               : 0;
}

static int record_removal(folder *self, const char *name)
{
    if (!self->upper)
        return 0;
    PB_TRY(copy_up(self));
    PB_AUTO_FREE char *place = pb_path_join(self->upper, name);
    PB_AUTO_FREE char *hidden = pb_stack_child(&self->lower, name, &(struct stat){0}, NULL);
    PB_TRY(pb_tree_remove(place));
    return hidden && pb_whiteout_make(AT_FDCWD, place) < 0
               ? pb_fail_errno("cannot make a whiteout at %s", place)
               : 0;
}

/* A rename keeps the hard links between changed files, and removes them from the root. */
static int move_file(const char *path, const struct stat *status, const char *place)
{
    if (rename(path, place) == 0)
        return 0;
    PB_TRY(pb_tree_remove(place));
    if (rename(path, place) == 0)
        return 0;
    if (errno != EXDEV)
        return pb_fail_errno("cannot move %s", path);
    return pb_root_copy_entry(path, status, place) ?: pb_tree_remove(path);
}

static int record_file(folder *self, const char *path, const struct stat *status)
{
    if (!self->upper || pb_is_whiteout(status))
        return pb_tree_remove(path) ?: record_removal(self, pb_path_name(path));
    PB_TRY(copy_up(self));
    PB_AUTO_FREE char *place = pb_path_join(self->upper, pb_path_name(path));
    return move_file(path, status, place);
}

static bool has_attributes(const char *path)
{
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    PB_AUTO(pb_xattrs) xattrs = {0};
    return pb_xattrs_read(fd, path, &xattrs) < 0 || xattrs.count;
}

/* Removing one name of a file changes the ctime of its others, which an overlay would leave alone.
 */
static bool has_only_lost_a_link(const folder *self, const pb_root_node *node, const char *path,
                                 const struct stat *now)
{
    if (!S_ISREG(now->st_mode) || now->st_nlink >= node->links)
        return false;
    struct stat old;
    pb_fingerprint fingerprint;
    PB_AUTO_FREE char *original = pb_stack_child(&self->lower, node->name, &old, NULL);
    pb_digest before, after;
    return original && pb_fingerprint_read(original, &fingerprint, &old) &&
           pb_fingerprint_equal(&fingerprint, &node->source) && old.st_mode == now->st_mode &&
           old.st_uid == now->st_uid && old.st_gid == now->st_gid &&
           memcmp(&old.st_mtim, &now->st_mtim, sizeof old.st_mtim) == 0 &&
           !has_attributes(original) && !has_attributes(path) &&
           pb_digest_of_file(original, &before) == 0 && pb_digest_of_file(path, &after) == 0 &&
           pb_digest_equal(&before, &after);
}

static int scan_folder(folder *self, pb_root_node *node);

/* A folder that was created anew is opaque: it hides what the layers below have at its name. */
static int begin_opaque_folder(folder *self, bool replaces)
{
    struct stat status;
    if (lstat(self->upper, &status) == 0 && (replaces || !S_ISDIR(status.st_mode)))
        PB_TRY(pb_tree_remove(self->upper));
    PB_TRY(copy_up(self->parent) ?: copy_up(self));
    if (self->lower.count && lsetxattr(self->upper, PB_OPAQUE_XATTR, "y", 1, 0) < 0)
        return pb_fail_errno("cannot mark /%s as replaced", self->inside),
               pb_hint("give --cache-dir a folder on a file system with user attributes, such as a "
                       "volume");
    pb_strings_release(&self->lower);
    return 0;
}

static int scan_subfolder(folder *parent, pb_root_node *node, const char *path, const char *inside,
                          const pb_fingerprint *now)
{
    PB_AUTO(folder) self = {parent->mounts, parent, path, inside};
    const char *name = pb_path_name(path);
    bool replaces = node->name != NULL;
    bool is_new =
        !node->is_folder || now->inode != node->placed.inode || now->birth != node->placed.birth;
    if (is_new) {
        pb_root_node_release(node);
        *node = (pb_root_node){pb_copy(name), .is_folder = true};
    }
    if (parent->upper) {
        self.upper = pb_path_join(parent->upper, name);
        free(pb_stack_child(&parent->lower, name, &(struct stat){0}, &self.lower));
        if (is_new)
            PB_TRY(begin_opaque_folder(&self, replaces));
        else if (self.lower.count && pb_is_opaque(self.upper))
            pb_strings_release(&self.lower);
    }
    return scan_folder(&self, node);
}

/* A real mount point could be neither removed nor replaced, so neither counts. */
static int scan_mount(const folder *parent, const pb_chroot_mount *mount, pb_root_node *node,
                      const char *path)
{
    pb_fingerprint now;
    struct stat status;
    bool exists = pb_fingerprint_read(path, &now, &status);
    if (exists && S_ISDIR(status.st_mode) && !mount->is_transient &&
        pb_is_directory(*mount->layers.items)) {
        PB_AUTO(folder) self = {parent->mounts, NULL, path, mount->inside};
        enter_mount(&self, mount);
        if (!node->name)
            *node = (pb_root_node){pb_copy(pb_path_name(path)), .is_folder = true};
        return scan_folder(&self, node);
    }
    bool is_same = exists && node->name && pb_fingerprint_equal(&now, &node->placed);
    if (is_same && !mount->is_transient)
        return 0;
    if (exists && !is_same && mount->is_writable && mount->is_transient &&
        S_ISREG(status.st_mode)) {
        PB_AUTO_CLOSE int from = pb_file_open(path, O_RDONLY);
        PB_AUTO_CLOSE int to =
            from < 0 ? -1 : pb_file_open(*mount->layers.items, O_WRONLY | O_TRUNC);
        PB_TRY(to < 0 ? -1 : pb_copy_bytes(from, to, *mount->layers.items));
    }
    pb_root_node_release(node);
    return pb_tree_remove(path);
}

/* `node` is what was placed there, or empty. It is left empty if the root no longer has the name.
 */
static int scan_entry(folder *self, pb_root_node *node, const char *name)
{
    PB_AUTO_FREE char *path = pb_path_join(self->path, name);
    PB_AUTO_FREE char *inside = *self->inside ? pb_path_join(self->inside, name) : pb_copy(name);
    const pb_chroot_mount *mount = pb_chroot_mount_at(self->mounts, inside);
    if (mount)
        return scan_mount(self, mount, node, path);
    pb_fingerprint now;
    struct stat status;
    bool exists = pb_fingerprint_read(path, &now, &status);
    if (!exists && errno != ENOENT)
        return pb_fail_errno("cannot stat /%s", inside);
    if (exists && S_ISDIR(status.st_mode))
        return scan_subfolder(self, node, path, inside, &now);
    if (exists && node->name && pb_fingerprint_equal(&now, &node->placed))
        return 0;
    if (exists && node->name && now.inode == node->placed.inode &&
        has_only_lost_a_link(self, node, path, &status))
        return node->placed = now, node->links = status.st_nlink, 0;
    pb_root_node_release(node);
    return exists ? record_file(self, path, &status) : record_removal(self, name);
}

static int scan_children(folder *self, pb_root_node *node, bool may_have_new_names)
{
    PB_AUTO(pb_strings) names = {0};
    if (may_have_new_names) {
        PB_AUTO_CLOSE int fd = pb_file_open(self->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        PB_TRY(fd);
        PB_TRY(pb_directory_list(fd, self->path, &names));
    }
    PB_EACH (child, node->children)
        pb_strings_add(&names, child->name);
    pb_strings_sort(&names);
    PB_AUTO(pb_root_node) old = {.children = node->children};
    node->children.items = NULL;
    node->children.count = 0;
    size_t next_old = 0;
    PB_EACH (name, names) {
        if (name != names.items && pb_equal(*name, name[-1]))
            continue;
        PB_AUTO(pb_root_node) child = {0};
        if (next_old < old.children.count && pb_equal(old.children.items[next_old].name, *name)) {
            child = old.children.items[next_old];
            old.children.items[next_old++] = (pb_root_node){0};
        }
        PB_TRY(scan_entry(self, &child, *name));
        if (child.name)
            PB_PUSH(node->children, child);
        child = (pb_root_node){0};
    }
    return 0;
}

static int scan_folder(folder *self, pb_root_node *node)
{
    /* Moving files out changes the folder's times, so they are read first. */
    pb_fingerprint now;
    struct stat status;
    if (!pb_fingerprint_read(self->path, &now, &status))
        return pb_fail_errno("cannot stat /%s", self->inside);
    bool is_touched = !pb_fingerprint_equal(&now, &node->placed);
    if (is_touched && self->upper)
        PB_TRY(copy_up(self));
    PB_TRY(scan_children(self, node, is_touched));
    if (is_touched || self->has_changed)
        node->source = (pb_fingerprint){0};
    if (!self->has_changed)
        return 0;
    PB_AUTO_FREE char *upper = realpath(self->upper, NULL);
    return pb_root_copy_metadata(self->path, &status, upper ?: self->upper);
}

int pb_root_scan(pb_root *root, const pb_chroot_mounts *mounts)
{
    PB_AUTO(folder) self = {mounts, NULL, root->folder.path, ""};
    enter_mount(&self, mounts->items);
    return scan_folder(&self, &root->top);
}
