#include "sandbox/chroot/mounts.h"

#include "sandbox/operation.h"
#include "sandbox/stack.h"

static pb_chroot_mount *add(pb_chroot_mounts *mounts, const char *inside, bool is_writable,
                            const char *const *layers)
{
    pb_chroot_mount mount = {pb_copy(inside + (*inside == '/')), .is_writable = is_writable};
    pb_strings_extend(&mount.layers, layers);
    PB_PUSH(*mounts, mount);
    return &mounts->items[mounts->count - 1];
}

static int add_empty(pb_chroot_mounts *mounts, const pb_sandbox *sandbox, const char *inside,
                     mode_t mode)
{
    PB_AUTO_FREE char *dir = pb_format("%s/empty-%o", sandbox->scratch.path, mode);
    PB_TRY(pb_make_directories(dir));
    add(mounts, inside, false, PB_ARGV(dir));
    return chmod(dir, mode) < 0 ? pb_fail_errno("cannot prepare %s", dir) : 0;
}

/* The tracer opens the container's real devices. These placeholders only make their names
 * appear. */
static int add_devices(pb_chroot_mounts *mounts, const pb_sandbox *sandbox)
{
    static const char *const links[][2] = {{"fd", "/proc/self/fd"},
                                           {"stdin", "/proc/self/fd/0"},
                                           {"stdout", "/proc/self/fd/1"},
                                           {"stderr", "/proc/self/fd/2"}};
    PB_AUTO_FREE char *dir = pb_path_join(sandbox->scratch.path, "dev");
    PB_TRY(pb_make_directories(dir));
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    for (size_t i = 0; i < PB_COUNT(links); i++)
        if (symlinkat(links[i][1], fd, links[i][0]) < 0 && errno != EEXIST)
            return pb_fail_errno("cannot prepare %s", dir);
    add(mounts, "dev", false, PB_ARGV(dir));
    for (const char *const *device = pb_usual_devices; *device; device++)
        add(mounts, *device, false, PB_ARGV(*device));
    PB_TRY(add_empty(mounts, sandbox, "dev/pts", 0755));
    return add_empty(mounts, sandbox, "dev/shm", 01777);
}

static int add_share(pb_chroot_mounts *mounts, const pb_sandbox *sandbox, const pb_share *share)
{
    PB_AUTO_FREE char *inside = pb_path_join(PB_INSIDE, share->name);
    if (share->mode == PB_SHARE_READ_ONLY && !pb_file_exists(share->host_path))
        return 0;
    pb_chroot_mount *mount =
        add(mounts, inside, share->mode != PB_SHARE_READ_ONLY, PB_ARGV(share->host_path));
    mount->is_read_only = share->mode == PB_SHARE_READ_ONLY;
    /* A file may be a secret. */
    mount->is_transient = !pb_is_directory(share->host_path);
    if (share->mode != PB_SHARE_UNDER_OVERLAY)
        return 0;
    PB_AUTO_FREE char *start = pb_format("%s/start/over/%s", sandbox->scratch.path, share->name);
    PB_AUTO_FREE char *upper = pb_format("%s/over/%s", sandbox->scratch.path, share->name);
    if (pb_is_directory(start))
        pb_strings_add(&mount->layers, start);
    pb_strings_add(&mount->layers, upper);
    return pb_make_directories(upper);
}

static int add_volume(pb_chroot_mounts *mounts, const pb_sandbox *sandbox, const pb_volume *volume)
{
    const pb_strings *root = &mounts->items->layers;
    PB_AUTO_FREE char *inside = NULL;
    free(pb_stack_find(root, volume->inside, &inside));
    struct stat status = {.st_mode = 01777};
    if (!inside || !*inside)
        return pb_fail("nothing can be mounted at %s, which is the root", volume->inside);
    if (volume->kind == PB_VOLUME_TMPFS) {
        const pb_chroot_mount *outer = pb_chroot_mount_around(mounts, inside + (*inside == '/'));
        PB_AUTO_FREE char *covered = pb_stack_find(
            &outer->layers, strstr(inside, outer->inside) + strlen(outer->inside), NULL);
        if (volume->takes_mode && (!covered || stat(covered, &status) < 0))
            status.st_mode = 0755;
        return add_empty(mounts, sandbox, inside, status.st_mode & 07777);
    }
    pb_chroot_mount *mount =
        add(mounts, inside, volume->kind == PB_VOLUME_BIND && !volume->is_read_only,
            PB_ARGV(volume->kind == PB_VOLUME_BIND ? volume->host : NULL));
    mount->is_read_only = volume->is_read_only;
    mount->is_transient = !volume->is_folder;
    mount->content = volume->kind == PB_VOLUME_FILE ? volume : NULL;
    if (volume->kind != PB_VOLUME_STACK)
        return 0;
    if (volume->is_folder)
        mount->layers = pb_stack_folders(&volume->stack, volume->host);
    else
        pb_strings_take(&mount->layers,
                        pb_stack_find(&volume->stack, volume->host, NULL) ?: pb_copy(""));
    return mount->layers.count ? 0 : add_empty(mounts, sandbox, inside, 0755);
}

int pb_chroot_mounts_plan(pb_chroot_mounts *mounts, const pb_sandbox *sandbox,
                          const pb_sandbox_command *command)
{
    pb_chroot_mount *root =
        add(mounts, "", !command->discard_changes, (const char *const *)sandbox->stack.items);
    pb_strings_extend(&root->layers, PB_ARGV(sandbox->injected, sandbox->upper));
    for (const char *const *name = PB_ARGV("etc/hosts", "etc/resolv.conf");
         sandbox->is_plain && *name; name++) {
        PB_AUTO_FREE char *path = pb_path_join(sandbox->injected, *name);
        add(mounts, *name, false, PB_ARGV(path))->is_read_only = true;
    }
    if (!sandbox->is_plain) {
        add(mounts, "tmp", true, (const char *const *)sandbox->tmp.items);
        add(mounts, PB_INSIDE, true, PB_ARGV(sandbox->own));
    }
    PB_EACH (share, sandbox->shares)
        PB_TRY(add_share(mounts, sandbox, share));
    PB_TRY(add_empty(mounts, sandbox, "proc", 0555));
    PB_TRY(add_empty(mounts, sandbox, "sys", 0555));
    PB_TRY(add_devices(mounts, sandbox));
    PB_EACH (volume, command->volumes)
        PB_TRY(add_volume(mounts, sandbox, volume));
    return 0;
}

void pb_chroot_mounts_release(pb_chroot_mounts *mounts)
{
    PB_EACH (mount, *mounts) {
        free(mount->inside);
        pb_strings_release(&mount->layers);
    }
    free(mounts->items);
}

const pb_chroot_mount *pb_chroot_mount_at(const pb_chroot_mounts *mounts, const char *inside)
{
    for (size_t i = mounts->count; i--;)
        if (pb_equal(mounts->items[i].inside, inside))
            return &mounts->items[i];
    return NULL;
}

const pb_chroot_mount *pb_chroot_mount_around(const pb_chroot_mounts *mounts, const char *inside)
{
    const pb_chroot_mount *mount = &mounts->items[mounts->count - 1];
    while (mount > mounts->items && !pb_path_within(inside, mount->inside))
        mount--;
    return mount;
}
