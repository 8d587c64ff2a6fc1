#include "sandbox/boundary.h"

#include "sandbox/stack.h"

#include "sandbox/tmp.h"
#include <linux/openat2.h>

enum { OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

/* A folder that no command can replace, and a path in it. */
typedef struct {
    char *root, *relative;
} place;

static void place_release(place *self)
{
    free(self->root);
    free(self->relative);
}

static place place_at(const char *root, const char *rest)
{
    return (place){pb_copy(root), pb_copy(rest + strspn(rest, "/"))};
}

static char *changes_to(const pb_sandbox *self, const pb_share *share)
{
    return pb_format("%s/over/%s", self->scratch.path, share->name);
}

static place locate(const pb_sandbox *self, const char *path, bool below_overlay)
{
    if (self->on_host)
        return place_at("/", path);
    if (pb_path_within(path, "/tmp"))
        return place_at(pb_tmp_top(self), path + strlen("/tmp"));
    const char *name = pb_after(path, PB_INSIDE "/");
    const pb_share *share = name ? pb_sandbox_find_share(self, name) : NULL;
    if (share && share->mode == PB_SHARE_UNDER_OVERLAY && !below_overlay) {
        PB_AUTO_FREE char *upper = changes_to(self, share);
        return place_at(upper, name + strlen(share->name));
    }
    if (name)
        return share ? place_at(share->host_path, name + strlen(share->name))
                     : place_at(self->own, name);
    PB_AUTO_FREE char *resolved = NULL;
    free(pb_stack_find(&self->stack, path, &resolved));
    return place_at(self->upper, resolved ?: "");
}

static int open_beneath(const char *root, const char *relative, bool is_confined)
{
    PB_AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    PB_AUTO_CLOSE int fd =
        pb_openat2(top, *relative ? relative : ".", O_RDONLY | O_NONBLOCK | O_NOCTTY,
                   is_confined ? RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS : 0);
    struct stat status;
    bool is_plain = fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    return is_plain ? pb_steal_descriptor(&fd) : -1;
}

int pb_boundary_open_in(const char *root, const char *relative)
{
    return open_beneath(root, relative, true);
}

int pb_boundary_open(const pb_sandbox *self, const char *path)
{
    PB_AUTO(place) at = locate(self, path, false);
    return open_beneath(at.root, at.relative, !self->on_host);
}

bool pb_boundary_has(const pb_sandbox *self, const char *path)
{
    PB_AUTO(place) at = locate(self, path, true);
    PB_AUTO_FREE char *folder = pb_path_parent(at.relative);
    PB_AUTO_CLOSE int fd = open_beneath(at.root, folder, !self->on_host);
    return fd >= 0 &&
           fstatat(fd, pb_path_name(at.relative), &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_folder(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
}

int pb_boundary_read(const pb_sandbox *self, const char *path, size_t limit, pb_buffer *content)
{
    PB_AUTO_CLOSE int fd = pb_boundary_open(self, path);
    return fd < 0 || is_folder(fd) ? 0 : pb_read_all(fd, path, limit, content);
}

int pb_boundary_walk(const pb_sandbox *self, const char *path, pb_visitor *visit, void *context)
{
    PB_AUTO_CLOSE int fd = pb_boundary_open(self, path);
    return is_folder(fd) ? pb_tree_walk_at(fd, visit, NULL, context) : 0;
}

const char *pb_boundary_view(const pb_sandbox *self, const char *name, const char *path,
                             pb_strings *stack)
{
    const char *inside = pb_after(path, PB_INSIDE "/");
    const pb_share *share = pb_sandbox_find_share(self, name);
    if (share && inside && pb_path_within(inside, name)) {
        PB_AUTO_FREE char *upper = changes_to(self, share);
        pb_strings_extend(stack, PB_ARGV(share->host_path, pb_is_directory(upper) ? upper : NULL));
        return inside + strlen(name);
    }
    if (pb_path_within(path, "/tmp")) {
        pb_strings_extend(stack, (const char *const *)self->tmp.items);
        return path + strlen("/tmp");
    }
    pb_strings_extend(stack, (const char *const *)self->stack.items);
    pb_strings_add(stack, self->upper);
    return path;
}

/* Opens the folder that is to hold the place. Anything else on the way is replaced by a folder. */
static int force_parent(const place *at)
{
    PB_AUTO_FREE char *clean = pb_path_inside(at->relative);
    if (!clean || !*clean)
        return pb_fail("\"%s\" is not a path inside the sandbox", at->relative);
    PB_AUTO(pb_strings) parts = pb_split(clean, "/");
    PB_AUTO_CLOSE int fd = pb_file_open(at->root, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    for (size_t i = 0; i + 1 < parts.count; i++) {
        const char *name = parts.items[i];
        int next = openat(fd, name, OPEN_FOLDER);
        if (next < 0 && pb_tree_remove_at(fd, name) == 0 && mkdirat(fd, name, 0755) == 0)
            next = openat(fd, name, OPEN_FOLDER);
        if (next < 0)
            return pb_fail_errno("cannot make the folder of %s in %s", clean, at->root);
        pb_close_descriptor(&fd);
        fd = next;
    }
    return pb_steal_descriptor(&fd);
}

int pb_boundary_clear_path(const pb_sandbox *self, const char *path, char **host_path)
{
    PB_AUTO(place) at = locate(self, path, false);
    *host_path = pb_path_join(at.root, at.relative);
    if (self->on_host)
        return pb_make_parent(*host_path);
    PB_AUTO_CLOSE int parent = force_parent(&at);
    PB_TRY(parent);
    return pb_tree_remove_at(parent, pb_path_name(at.relative));
}

int pb_boundary_put(const pb_sandbox *self, const char *path, const char *text)
{
    PB_AUTO_FREE char *vacant = NULL;
    PB_TRY(pb_boundary_clear_path(self, path, &vacant));
    return pb_file_write(vacant, text, strlen(text));
}

int pb_boundary_take_folder(const pb_sandbox *self, const char *path, const char *to)
{
    PB_AUTO(place) at = locate(self, path, false);
    PB_AUTO_CLOSE int parent = force_parent(&at);
    PB_TRY(parent);
    PB_AUTO_CLOSE int folder = openat(parent, pb_path_name(path), OPEN_FOLDER);
    return folder >= 0 && renameat(parent, pb_path_name(path), AT_FDCWD, to) < 0
               ? pb_fail_errno("cannot make %s", to)
               : 0;
}

int pb_boundary_make_mount_point(const pb_sandbox *self, const pb_share *share)
{
    PB_AUTO(place) at = place_at(self->own, share->name);
    PB_AUTO_CLOSE int parent = force_parent(&at);
    PB_TRY(parent);
    const char *name = pb_path_name(share->name);
    PB_TRY(pb_tree_remove_at(parent, name));
    int result = pb_is_directory(share->host_path) ? mkdirat(parent, name, 0755)
                                                   : mknodat(parent, name, S_IFREG | 0644, 0);
    return result < 0 ? pb_fail_errno("cannot make " PB_INSIDE "/%s", share->name) : 0;
}
