/* Starts a sandbox's first process, and relays its output until it ends. */
#include "core/process.h"
#include "sandbox/chroot/root.h"
#include "sandbox/chroot/tracer.h"
#include "sandbox/ids.h"
#include "sandbox/operation.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/linux_syscall_hooks.h>
#endif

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

/* They are fields 48 to 51 of proc_pid_stat(5), and the third follows the program's name. */
static int find_arguments(pb_launch *launch)
{
    enum { ARG_START = 48 - 3, ENV_END = 51 - 3 };
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_file_read("/proc/self/stat", 1 << 20, &text));
    PB_AUTO(pb_strings) fields = pb_split(strrchr(text.data, ')') + 1, " ");
    if (fields.count <= ENV_END)
        return pb_fail("/proc/self/stat does not say where the command line is");
    uintptr_t start = strtoull(fields.items[ARG_START], NULL, 10);
    launch->arguments = (char *)start; /* NOLINT(performance-no-int-to-ptr) */
    launch->arguments_size = strtoull(fields.items[ENV_END], NULL, 10) - start;
    return 0;
}

static void pb_launch_release(pb_launch *launch)
{
    free(launch->operations.items);
    pb_strings_release(&launch->programs);
    pb_strings_release(&launch->texts);
    pb_buffer_release(&launch->filter);
    pb_buffer_release(&launch->trace_filter);
    pb_close_descriptor(&launch->output);
    pb_close_descriptor(&launch->report);
}

static int explain(const pb_launch *launch, pb_setup_failure failure)
{
    errno = failure.errnum;
    if (failure.operation == PB_FAILED_EXEC)
        return pb_fail_errno("cannot run %s %s", launch->command->argv[0],
                             launch->on_host ? "on this host" : "in the image");
    if (failure.operation == PB_FAILED_CONFINE)
        return pb_fail_errno("cannot start the sandbox's process");
    if (failure.operation == PB_FAILED_TRACE)
        return pb_fail_errno("cannot trace the step's command, which a chroot needs for /proc"),
               pb_hint("allow ptrace in the container's seccomp profile, as Docker's default does");
    const pb_operation *operation = &launch->operations.items[failure.operation];
    if (operation->kind == PB_OP_CHDIR)
        return pb_fail_errno("cannot enter the folder %s", operation->path);
    if (operation->kind == PB_OP_CHROOT)
        return pb_fail_errno("cannot enter the chroot"),
               pb_hint("give the container the capability SYS_CHROOT, as Docker does by default");
    if (operation->kind == PB_OP_HOSTNAME)
        return pb_fail_errno("cannot set the sandbox's host name"),
               pb_hint("in a container that forbids this, pass --isolation chroot");
    if (operation->kind == PB_OP_CLONE_MOUNT)
        return pb_fail_errno("cannot mount the volume %s", operation->path);
    if (operation->kind == PB_OP_ATTACH_MOUNT)
        return pb_fail_errno("cannot mount a volume at %s", operation->path),
               pb_hint("a folder can only cover a folder, and a file only a file");
    if (pb_equal(operation->type, "overlay"))
        return pb_fail_errno("cannot mount the overlay"),
               pb_hint("it needs Linux 5.11, and a cache on a file system with user attributes");
    (void)pb_fail_errno("cannot set up %s in the sandbox", operation->path);
    if (pb_equal(operation->path, "/") && failure.errnum == EINVAL)
        return pb_hint("a chroot's folder must be a private mount: before entering it, run\n"
                       "unshare --mount, and mount --rbind the folder onto itself");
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

static int relay_output(int fd, const pb_launch *launch, pid_t pid)
{
    const pb_sandbox_command *command = launch->command;
    /* The host's folders get a chroot's files only when it ends, so a watch would see nothing. */
    bool watches = command->watch && !launch->root;
    char block[64 << 10];
    for (double next_watch = 0;;) {
        if (watches && pb_now() >= next_watch) {
            double pause = command->watch(command->watch_context, pid);
            next_watch = pb_now() + pause;
        }
        int wait = watches ? (int)(PB_MAX(next_watch - pb_now(), 0) * 1000) + 1 : -1;
        if (poll(&(struct pollfd){fd, POLLIN}, 1, wait) <= 0)
            continue;
        ssize_t size = read(fd, block, sizeof block);
        if (size <= 0)
            return 0;
        PB_TRY(command->output(command->context, block, size));
    }
}

/* Unless it is told of the fork, ThreadSanitizer takes the child for one more of our threads. */
static pid_t fork_into(long namespaces)
{
#ifdef __SANITIZE_THREAD__
    __sanitizer_syscall_pre_fork();
#endif
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD | namespaces, 0, 0, 0, 0);
#ifdef __SANITIZE_THREAD__
    __sanitizer_syscall_post_fork(pid);
#endif
    return pid;
}

static int start_and_wait(pb_launch *launch)
{
    const pb_sandbox_command *command = launch->command;
    bool has_namespaces = !launch->on_host && !launch->root;
    PB_AUTO_CLOSE int report = -1;
    PB_AUTO_CLOSE int output = -1;
    PB_TRY(open_pipe(&report, &launch->report));
    if (command->output)
        PB_TRY(open_pipe(&output, &launch->output));
    /* A command of any user may open it again, as /dev/stdout. */
    if (command->output && !launch->on_host && fchmod(launch->output, 0622) < 0)
        return pb_fail_errno("cannot open a pipe to all users");
    long namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWIPC |
                      (command->network ? 0 : CLONE_NEWNET);
    pid_t pid = fork_into(has_namespaces ? namespaces : 0);
    if (pid == 0)
        pb_sandbox_init(launch);
    if (pid < 0)
        return pb_fail_errno("cannot make the sandbox's namespaces"),
               pb_hint("in a container that forbids them, pass --isolation chroot");
    pb_close_descriptor(&launch->output);
    pb_close_descriptor(&launch->report);
    int relayed = command->output ? relay_output(output, launch, pid) : 0;
    if (relayed < 0)
        kill(pid, has_namespaces ? SIGKILL : SIGTERM);
    int status = pb_process_wait(pid);
    PB_TRY(relayed);
    pb_setup_failure failure;
    return read(report, &failure, sizeof failure) == sizeof failure ? explain(launch, failure)
                                                                    : status;
}

static int run_in_chroot(pb_launch *launch, const pb_sandbox *self, pb_root *root,
                         pb_chroot_mounts *mounts, bool *is_reusable)
{
    const pb_sandbox_command *command = launch->command;
    char *path = realpath(root->folder.path, NULL);
    if (!path)
        return pb_fail_errno("cannot find %s", root->folder.path);
    pb_strings_take(&launch->texts, path);
    launch->root = path;
    launch->devices = &self->devices;
    launch->tree = root;
    launch->mounts = mounts;
    PB_TRY(pb_tracer_filter(command->network, &launch->trace_filter));
    PB_TRY(pb_launch_plan(launch, self));
    PB_TRY(pb_chroot_mounts_plan(mounts, self, command));
    PB_TRY(pb_root_sync(root, mounts));
    launch->began = time(NULL);
    int status = start_and_wait(launch);
    PB_TRY(status);
    PB_TRY(pb_root_scan(root, mounts));
    *is_reusable = true;
    return status;
}

int pb_sandbox_run(const pb_sandbox *self, const pb_sandbox_command *command)
{
    PB_AUTO(pb_launch)
    launch = {.command = command,
              .output = -1,
              .report = -1,
              .on_host = self->on_host,
              .keep_groups = self->devices.count || (command->volumes.count && !self->is_plain)};
    if (!self->on_host)
        PB_TRY(find_arguments(&launch));
    if (!self->on_host && pb_ids_are_single())
        PB_TRY(pb_confine_fake_owners(&launch.filter));
    list_programs(&launch);
    if (!self->is_chroot)
        return pb_launch_plan(&launch, self) ?: start_and_wait(&launch);
    pb_root *root;
    PB_AUTO(pb_chroot_mounts) mounts = {0};
    bool is_reusable = false;
    int status =
        pb_root_acquire(self, &root) ?: run_in_chroot(&launch, self, root, &mounts, &is_reusable);
    pb_root_return(root, is_reusable);
    return status;
}
