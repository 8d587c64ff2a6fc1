#include "sandbox/sandbox.h"

#include "core/process.h"
#include "sandbox/ids.h"
#include "sandbox/operation.h"

#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define HOSTNAME "primusbuild"

enum { LAYER_LIMIT = 499 }; /* overlayfs takes 500, and one is ours */

/* Overlay fails on these, and on GPFS it has crashed the kernel, so no mount is even tried. */
static int refuse_network_storage(const char *dir)
{
    static const struct {
        uint32_t magic;
        const char *name;
    } kinds[] = {{0x6969, "NFS"},        {0x0bd00bd0, "Lustre"},   {0x47504653, "GPFS"},
                 {0x19830326, "BeeGFS"}, {0x00c36400, "CephFS"},   {0xff534d42, "CIFS"},
                 {0xfe534d42, "SMB"},    {0x794c7630, "overlayfs"}};
    struct statfs status;
    if (statfs(dir, &status) < 0)
        return pb_fail_errno("cannot look at %s", dir);
    for (size_t i = 0; i < PB_COUNT(kinds); i++)
        if ((uint32_t)status.f_type == kinds[i].magic)
            return pb_fail(
                "the cache is on %s, which cannot hold an overlay\n"
                "  give --cache-dir a folder on a local disk, or on a container's volume",
                kinds[i].name);
    return 0;
}

static int make_folders(const char *dir, const char *names)
{
    PB_AUTO(pb_strings) list = pb_split(names, " ");
    PB_EACH (name, list) {
        PB_AUTO_FREE char *path = pb_path_join(dir, *name);
        PB_TRY(pb_make_directories(path));
    }
    return 0;
}

int pb_sandbox_open(pb_sandbox *self, const char *work_dir, const pb_strings *stack)
{
    PB_TRY(pb_ids_require_sandbox());
    PB_TRY(refuse_network_storage(work_dir));
    if (stack->count > LAYER_LIMIT)
        return pb_fail("this step lies on %zu layers, and the kernel's limit is %d", stack->count,
                       LAYER_LIMIT);
    PB_TRY(pb_scratch_make(&self->scratch, work_dir));
    const char *dir = self->scratch.path;
    pb_strings_extend(&self->stack, (const char *const *)stack->items);
    self->upper = pb_path_join(dir, "upper");
    self->injected = pb_path_join(dir, "injected");
    self->own = pb_path_join(dir, "own");
    PB_TRY(make_folders(dir, "upper work root tmp own injected/proc injected/sys injected/dev "
                             "injected/tmp injected" PB_INSIDE));
    PB_AUTO_FREE char *tmp = pb_path_join(dir, "tmp");
    chmod(tmp, 01777);
    /* Mount options must fit one page, so each layer gets a name of up to three digits. */
    for (size_t i = 0; i < stack->count; i++) {
        PB_AUTO_FREE char *link = pb_format("%s/%zu", dir, i);
        if (symlink(stack->items[i], link) < 0)
            return pb_fail_errno("cannot make %s", link);
    }
    return 0;
}

void pb_sandbox_release(pb_sandbox *self)
{
    pb_scratch_release(&self->scratch);
    pb_strings_release(&self->stack);
    free(self->upper);
    free(self->injected);
    free(self->own);
    *self = (pb_sandbox){0};
}

static int inject_names(const pb_sandbox *self, bool network)
{
    PB_AUTO(pb_buffer) hosts = {0};
    PB_AUTO(pb_buffer) resolver = {0};
    if (network) {
        pb_file_read("/etc/hosts", 64 << 20, &hosts);
        pb_file_read("/etc/resolv.conf", 1 << 20, &resolver);
        PB_TRY(pb_file_put(self->injected, "etc/resolv.conf", pb_buffer_text(&resolver)));
    }
    pb_buffer_printf(&hosts, "\n127.0.0.1 localhost " HOSTNAME "\n::1 localhost\n");
    return pb_file_put(self->injected, "etc/hosts", hosts.data);
}

#define ADD(...) PB_PUSH(launch->operations, (pb_operation){__VA_ARGS__})

static void plan_devices(pb_launch *launch)
{
    static const char *const nodes[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                        "/dev/random", "/dev/urandom", "/dev/tty"};
    ADD(PB_OP_MOUNT, "dev", "tmpfs", "tmpfs", MS_NOSUID, "mode=755");
    for (size_t i = 0; i < PB_COUNT(nodes); i++) {
        ADD(PB_OP_CREATE, nodes[i] + 1);
        ADD(PB_OP_MOUNT, nodes[i] + 1, nodes[i], .flags = MS_BIND);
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

static void plan_operations(pb_launch *launch, const pb_sandbox *self, const char *overlay)
{
    ADD(PB_OP_MOUNT, "/", .flags = MS_REC | MS_PRIVATE);
    ADD(PB_OP_CHDIR, self->scratch.path);
    ADD(PB_OP_MOUNT, "root", "overlay", "overlay", 0, overlay);
    ADD(PB_OP_MOUNT, "root/tmp", "tmp", .flags = MS_BIND);
    ADD(PB_OP_MOUNT, "root" PB_INSIDE, "own", .flags = MS_BIND);
    ADD(PB_OP_CHDIR, "root");
    ADD(PB_OP_MOUNT, "proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
    ADD(PB_OP_BIND_READ_ONLY, "proc/sys", "proc/sys");
    ADD(PB_OP_BIND_READ_ONLY, "proc/sysrq-trigger", "proc/sysrq-trigger");
    ADD(PB_OP_BIND_READ_ONLY, "sys", "/sys");
    plan_devices(launch);
    ADD(PB_OP_PIVOT, "/");
    ADD(PB_OP_HOSTNAME, HOSTNAME);
    if (!launch->command->network)
        ADD(PB_OP_LOOPBACK, "lo");
    ADD(PB_OP_CHDIR, launch->command->dir ?: "/");
}

/* "volatile" spares the syncs of a root that a crash would discard anyway. */
static char *overlay_options(const pb_sandbox *self)
{
    pb_buffer options = {0};
    pb_buffer_printf(&options, "userxattr,volatile,upperdir=upper,workdir=work,lowerdir=injected");
    for (size_t i = self->stack.count; i--;)
        pb_buffer_printf(&options, ":%zu", i);
    return options.data;
}

static void list_programs(pb_launch *launch)
{
    const char *name = launch->command->argv[0];
    PB_AUTO(pb_strings) folders = pb_split(pb_env_get(launch->command->env, "PATH") ?: "", ":");
    if (strchr(name, '/'))
        pb_strings_add(&launch->programs, name);
    else
        PB_EACH (folder, folders)
            pb_strings_take(&launch->programs, pb_path_join(*folder, name));
}

static void pb_launch_release(pb_launch *launch)
{
    free(launch->operations.items);
    pb_strings_release(&launch->programs);
    pb_close_descriptor(&launch->output);
    pb_close_descriptor(&launch->report);
}

static int explain(const pb_launch *launch, pb_setup_failure failure)
{
    errno = failure.errnum;
    if (failure.operation == PB_FAILED_EXEC)
        return pb_fail_errno("cannot run %s in the image", launch->command->argv[0]);
    if (failure.operation == PB_FAILED_CONFINE)
        return pb_fail_errno("cannot start the sandbox's process");
    const pb_operation *operation = &launch->operations.items[failure.operation];
    if (operation->kind == PB_OP_CHDIR)
        return pb_fail_errno("cannot enter the folder %s", operation->path);
    if (pb_equal(operation->type, "overlay"))
        return pb_fail_errno("cannot mount the overlay"),
               pb_hint("it needs Linux 5.11, and a cache on a file system with user attributes");
    (void)pb_fail_errno("cannot set up %s in the sandbox", operation->path);
    if (pb_equal(operation->type, "proc"))
        return pb_hint("a container that masks parts of /proc forbids this; run it with "
                       "--security-opt systempaths=unconfined");
    return -1;
}

static int open_pipe(int *read_end, int *write_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return pb_fail_errno("cannot make a pipe");
    *read_end = ends[0];
    *write_end = ends[1];
    return 0;
}

static int relay_output(int fd, const pb_sandbox_command *command)
{
    char block[64 << 10];
    for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
        PB_TRY(command->output(command->context, block, size));
    return 0;
}

int pb_sandbox_run(const pb_sandbox *self, const pb_sandbox_command *command)
{
    PB_AUTO_FREE char *used_work = pb_path_join(self->scratch.path, "work/work");
    PB_TRY(pb_tree_remove(used_work)); /* a volatile mount leaves a mark that bars the next */
    PB_TRY(inject_names(self, command->network));
    PB_AUTO_FREE char *overlay = overlay_options(self);
    PB_AUTO(pb_launch) launch = {.command = command, pb_ids_are_single(), -1, -1};
    plan_operations(&launch, self, overlay);
    list_programs(&launch);
    PB_AUTO_CLOSE int report = -1;
    PB_AUTO_CLOSE int output = -1;
    PB_TRY(open_pipe(&report, &launch.report));
    if (command->output)
        PB_TRY(open_pipe(&output, &launch.output));
    long flags = SIGCHLD | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWIPC |
                 (command->network ? 0 : CLONE_NEWNET);
    pid_t pid = (pid_t)syscall(SYS_clone, flags, 0, 0, 0, 0);
    if (pid == 0)
        pb_sandbox_init(&launch);
    if (pid < 0)
        return pb_fail_errno("cannot make the sandbox's namespaces"),
               pb_hint("in a container, allow them in its seccomp profile, or run it privileged");
    pb_close_descriptor(&launch.output);
    pb_close_descriptor(&launch.report);
    int relayed = command->output ? relay_output(output, command) : 0;
    if (relayed < 0)
        kill(pid, SIGKILL);
    int status = pb_process_wait(pid);
    PB_TRY(relayed);
    pb_setup_failure failure;
    return read(report, &failure, sizeof failure) == sizeof failure ? explain(&launch, failure)
                                                                    : status;
}
