/* Plans a sandbox's file system. */
#include "sandbox/operation.h"

#include "sandbox/boundary.h"

#include "sandbox/stack.h"
#include "sandbox/tmp.h"
#include <sys/mount.h>

/* "volatile" spares the syncs of a root that a crash would discard anyway. */
#define OVERLAY_OPTIONS "userxattr,volatile"

/* Some Dockerfiles tell by the name that they are being built. */
static const char *host_name(const pb_sandbox *self)
{
    return self->is_plain ? "buildkitsandbox" : "primusbuild";
}

static int inject_names(const pb_sandbox *self, const pb_sandbox_command *command)
{
    PB_AUTO(pb_buffer) hosts = {0};
    PB_AUTO(pb_buffer) resolver = {0};
    pb_buffer_printf(&hosts, "%s", command->hosts ?: "");
    if (command->network || self->is_plain) {
        PB_AUTO(pb_buffer) known = {0};
        pb_file_read("/etc/hosts", 64 << 20, &known);
        pb_buffer_add(&hosts, pb_buffer_text(&known), known.size);
        pb_file_read("/etc/resolv.conf", 1 << 20, &resolver);
        PB_TRY(pb_file_put(self->injected, "etc/resolv.conf", pb_buffer_text(&resolver)));
    }
    pb_buffer_printf(&hosts, "\n127.0.0.1 localhost %s\n::1 localhost\n", host_name(self));
    return pb_file_put(self->injected, "etc/hosts", hosts.data);
}

#define ADD(...) PB_PUSH(launch->operations, (pb_operation){__VA_ARGS__})

static const char *kept(pb_launch *launch, char *text)
{
    pb_strings_take(&launch->texts, text);
    return text;
}

const char *const pb_usual_devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                        "/dev/urandom", "/dev/tty",  NULL};

static void plan_devices(pb_launch *launch, const pb_strings *extra)
{
    ADD(PB_OP_MOUNT, "dev", "tmpfs", "tmpfs", MS_NOSUID, "mode=755");
    for (const char *const *node = pb_usual_devices; *node; node++) {
        ADD(PB_OP_CREATE, *node + 1);
        ADD(PB_OP_BIND_DEVICE, *node + 1, *node);
    }
    PB_EACH (device, *extra) {
        ADD(pb_is_directory(*device) ? PB_OP_MKDIR : PB_OP_CREATE, *device + 1);
        ADD(PB_OP_BIND_DEVICE, *device + 1, *device);
    }
    ADD(PB_OP_MKDIR, "dev/shm");
    ADD(PB_OP_MOUNT, "dev/shm", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777");
    ADD(PB_OP_MKDIR, "dev/pts");
    ADD(PB_OP_MOUNT, "dev/pts", "devpts", "devpts", MS_NOSUID, "newinstance,ptmxmode=666");
    ADD(PB_OP_SYMLINK, "dev/ptmx", "pts/ptmx");
    ADD(PB_OP_SYMLINK, "dev/fd", "/proc/self/fd");
    ADD(PB_OP_SYMLINK, "dev/stdin", "/proc/self/fd/0");
    ADD(PB_OP_SYMLINK, "dev/stdout", "/proc/self/fd/1");
    ADD(PB_OP_SYMLINK, "dev/stderr", "/proc/self/fd/2");
}

/* A volatile mount leaves a marker in its work folder, which would make the next mount fail. */
static int empty_folder(const pb_sandbox *self, const char *name)
{
    PB_AUTO_FREE char *path = pb_path_join(self->scratch.path, name);
    PB_TRY(pb_tree_remove(path));
    return pb_make_directories(path);
}

static int plan_share(pb_launch *launch, const pb_sandbox *self, const pb_share *share)
{
    const char *point = kept(launch, pb_format("root" PB_INSIDE "/%s", share->name));
    PB_TRY(pb_boundary_make_mount_point(self, share));
    if (share->mode == PB_SHARE_READ_ONLY) {
        ADD(PB_OP_BIND_READ_ONLY, point, share->host_path);
        return 0;
    }
    ADD(PB_OP_MOUNT, point, share->host_path, .flags = MS_BIND);
    if (share->mode == PB_SHARE_WRITABLE)
        return 0;
    PB_AUTO_FREE char *upper = pb_format("%s/over/%s", self->scratch.path, share->name);
    PB_AUTO_FREE char *work = pb_format("over-work/%s", share->name);
    PB_AUTO_FREE char *start = pb_format("%s/start/over/%s", self->scratch.path, share->name);
    PB_AUTO_FREE char *lower =
        pb_is_directory(start) ? pb_format("start/over/%s:%s", share->name, point) : pb_copy(point);
    ADD(PB_OP_MOUNT, point, "overlay", "overlay", 0,
        kept(launch, pb_format(OVERLAY_OPTIONS ",upperdir=over/%s,workdir=%s,lowerdir=%s",
                               share->name, work, lower)));
    PB_TRY(pb_make_directories(upper));
    return empty_folder(self, work);
}

static int plan_tmp(pb_launch *launch, const pb_sandbox *self)
{
    PB_AUTO(pb_strings) lower = {0};
    for (size_t i = self->tmp.count - 1; i--;)
        if (!pb_directory_is_empty(self->tmp.items[i]))
            pb_strings_add(&lower, pb_path_name(self->tmp.items[i]));
    if (!lower.count) {
        ADD(PB_OP_MOUNT, "root/tmp", pb_tmp_top(self), .flags = MS_BIND);
        return 0;
    }
    PB_AUTO_FREE char *names = pb_strings_join(&lower, ":");
    ADD(PB_OP_MOUNT, "root/tmp", "overlay", "overlay", 0,
        kept(launch, pb_format(OVERLAY_OPTIONS ",upperdir=%s,workdir=tmp-work,lowerdir=%s",
                               pb_path_name(pb_tmp_top(self)), names)));
    return empty_folder(self, "tmp-work");
}

static int plan_stack_volume(pb_launch *launch, const pb_sandbox *self, const pb_volume *volume,
                             const char *point)
{
    PB_AUTO(pb_buffer) lower = {0};
    if (volume->stack.count > PB_LAYERS_IN_ONE_MOUNT)
        return pb_fail("a mount of %zu layers is above the limit of %d", volume->stack.count,
                       PB_LAYERS_IN_ONE_MOUNT);
    for (size_t i = volume->stack.count; i--;) {
        PB_AUTO_FREE char *link = pb_format("%s/%s/%zu", self->scratch.path, point, i);
        if (symlink(volume->stack.items[i], link) < 0)
            return pb_fail_errno("cannot make %s", link);
        pb_buffer_printf(&lower, "%zu:", i);
    }
    ADD(PB_OP_CHDIR, point);
    for (const char *const *name = PB_ARGV("upper", "work", "empty", "root"); *name; name++)
        ADD(PB_OP_MKDIR, *name);
    ADD(PB_OP_MOUNT, "root", "overlay", "overlay", 0,
        kept(launch, pb_format(OVERLAY_OPTIONS ",upperdir=upper,workdir=work,lowerdir=%sempty",
                               pb_buffer_text(&lower))));
    ADD(PB_OP_CHDIR, "..");
    return 0;
}

/* A volume that the host does not have is put together in the scratch folder. */
static int plan_volume(pb_launch *launch, const pb_sandbox *self, int slot)
{
    const pb_volume *volume = &launch->command->volumes.items[slot];
    const char *point = kept(launch, pb_format("volume-%d", slot)), *source = volume->host;
    if (volume->kind != PB_VOLUME_BIND)
        PB_TRY(empty_folder(self, point));
    if (volume->kind == PB_VOLUME_STACK) {
        PB_TRY(plan_stack_volume(launch, self, volume, point));
        source = kept(launch, pb_format("%s/root%s", point, volume->host));
    } else if (volume->kind != PB_VOLUME_BIND) {
        ADD(PB_OP_MOUNT, source = point, "tmpfs", "tmpfs", MS_NOSUID,
            volume->size ? kept(launch, pb_format("size=%ju", (uintmax_t)volume->size)) : NULL);
    }
    if (volume->kind == PB_VOLUME_FILE)
        ADD(PB_OP_WRITE, source = kept(launch, pb_format("%s/file", point)), .slot = slot);
    ADD(PB_OP_CLONE_MOUNT, source, .flags = volume->is_read_only ? MOUNT_ATTR_RDONLY : 0,
        .slot = slot);
    return 0;
}

static void plan_folders_to(pb_launch *launch, pb_operation_kind kind, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        ADD(kind, kept(launch, pb_copy_n(path, slash - path)));
}

/* Volumes are attached after the pivot, so that the image's symlinks lead nowhere on the host. */
static void plan_pivot(pb_launch *launch)
{
    const pb_volumes *volumes = &launch->command->volumes;
    ADD(PB_OP_PIVOT, "/");
    PB_EACH (volume, *volumes) {
        const char *inside = volume->inside;
        plan_folders_to(launch, PB_OP_MKDIR, inside);
        ADD(volume->is_folder ? PB_OP_MKDIR : PB_OP_CREATE, inside);
        ADD(PB_OP_ATTACH_MOUNT, inside, .slot = (int)(volume - volumes->items));
    }
}

static void plan_bottom(pb_launch *launch, size_t layers)
{
    pb_buffer options = {0};
    pb_buffer_printf(&options, "userxattr,lowerdir=");
    while (layers--)
        pb_buffer_printf(&options, "%zu%s", layers, layers ? ":" : "");
    ADD(PB_OP_MOUNT, "bottom", "overlay", "overlay", 0, kept(launch, options.data));
}

static int plan_root(pb_launch *launch, const pb_sandbox *self)
{
    bool discard = launch->command->discard_changes;
    pb_buffer options = {0};
    pb_buffer_printf(&options, OVERLAY_OPTIONS ",workdir=work,%s",
                     discard ? "upperdir=discarded,lowerdir=upper:injected"
                             : "upperdir=upper,lowerdir=injected");
    size_t nested = self->stack.count > PB_LAYERS_IN_ONE_MOUNT ? PB_LAYERS_IN_ONE_MOUNT : 0;
    for (size_t i = self->stack.count; i-- > nested;)
        pb_buffer_printf(&options, ":%zu", i);
    if (nested) {
        plan_bottom(launch, nested);
        pb_buffer_printf(&options, ":bottom");
    }
    ADD(PB_OP_MOUNT, "root", "overlay", "overlay", 0, kept(launch, options.data));
    PB_TRY(empty_folder(self, "work"));
    return discard ? empty_folder(self, "discarded") : 0;
}

static void plan_working_folder(pb_launch *launch, const pb_sandbox *self, const char *dir)
{
    if (self->is_plain) /* as runtimes do */
        plan_folders_to(launch, PB_OP_MKDIR_OWN, kept(launch, pb_format("%s/", dir)));
    ADD(PB_OP_CHDIR, dir);
}

int pb_launch_plan(pb_launch *launch, const pb_sandbox *self)
{
    const char *dir = launch->command->dir ?: "/";
    if (self->on_host) {
        ADD(PB_OP_CHDIR, dir);
        return 0;
    }
    PB_TRY(inject_names(self, launch->command));
    /* An overlay shows the mode, owner and time of a folder's topmost copy. */
    PB_TRY(pb_stack_copy_metadata(&self->stack, self->injected));
    if (launch->root) {
        launch->host_name = host_name(self);
        ADD(PB_OP_CHROOT, launch->root);
        return plan_working_folder(launch, self, dir), 0;
    }
    ADD(PB_OP_MOUNT, "/", .flags = MS_REC | MS_PRIVATE);
    ADD(PB_OP_CHDIR, self->scratch.path);
    PB_TRY(plan_root(launch, self));
    if (self->is_plain) {
        ADD(PB_OP_BIND_READ_ONLY, "root/etc/hosts", "injected/etc/hosts");
        ADD(PB_OP_BIND_READ_ONLY, "root/etc/resolv.conf", "injected/etc/resolv.conf");
    } else {
        PB_TRY(plan_tmp(launch, self));
        ADD(PB_OP_MOUNT, "root" PB_INSIDE, "own", .flags = MS_BIND);
    }
    PB_EACH (share, self->shares)
        PB_TRY(plan_share(launch, self, share));
    for (size_t slot = 0; slot < launch->command->volumes.count; slot++)
        PB_TRY(plan_volume(launch, self, (int)slot));
    ADD(PB_OP_CHDIR, "root");
    ADD(PB_OP_MOUNT, "proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
    ADD(PB_OP_BIND_READ_ONLY, "proc/sys", "proc/sys");
    ADD(PB_OP_BIND_READ_ONLY, "proc/sysrq-trigger", "proc/sysrq-trigger");
    ADD(PB_OP_BIND_READ_ONLY, "sys", "/sys");
    plan_devices(launch, &self->devices);
    plan_pivot(launch);
    ADD(PB_OP_HOSTNAME, host_name(self));
    if (!launch->command->network)
        ADD(PB_OP_LOOPBACK, "lo");
    plan_working_folder(launch, self, dir);
    return 0;
}
