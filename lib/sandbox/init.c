/* The code that runs inside the new namespaces. It may not allocate or take locks. */
#include "sandbox/operation.h"

#include "sandbox/chroot/tracer.h"

#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { FIRST_SLOT_FD = PB_REPORT_FD + 1 };

static _Noreturn void report_failure(int operation)
{
    pb_setup_failure failure = {operation, errno};
    (void)!write(PB_REPORT_FD, &failure, sizeof failure);
    _exit(127);
}

static int raise_loopback(void)
{
    PB_AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    return ioctl(fd, SIOCSIFFLAGS, &request);
}

static int bind_read_only(const pb_operation *operation)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    if (mount(operation->source, operation->path, NULL, MS_BIND | MS_REC, NULL) < 0)
        return errno == ENOENT ? 0 : -1;
    if (mount_setattr(AT_FDCWD, operation->path, AT_RECURSIVE, &attributes, sizeof attributes) < 0)
        return umount2(operation->path, MNT_DETACH);
    return 0;
}

/* A user namespace must repeat the flags that the host's mount has. */
static int bind_device(const pb_operation *operation)
{
    struct statfs status;
    if (mount(operation->source, operation->path, NULL, MS_BIND | MS_REC, NULL) < 0 ||
        statfs(operation->path, &status) < 0)
        return -1;
    unsigned long locked = status.f_flags & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return mount(NULL, operation->path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | locked, NULL);
}

/* The slots are filled in their order, while no other descriptor is open. */
static int clone_mount(const pb_operation *operation)
{
    struct mount_attr attributes = {.attr_set = operation->flags};
    int fd = open_tree(AT_FDCWD, operation->path, OPEN_TREE_CLONE | AT_RECURSIVE);
    if (fd < 0 || dup2(fd, FIRST_SLOT_FD + operation->slot) < 0)
        return -1;
    return operation->flags
               ? mount_setattr(fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes)
               : 0;
}

static int attach_mount(const pb_operation *operation, const pb_volume *volume)
{
    struct stat covered;
    if (stat(operation->path, &covered) < 0)
        return -1;
    PB_AUTO_CLOSE int fd = FIRST_SLOT_FD + operation->slot;
    if (move_mount(fd, "", AT_FDCWD, operation->path,
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0)
        return -1;
    return volume->takes_mode && !volume->is_read_only
               ? chmod(operation->path, covered.st_mode & 07777)
               : 0;
}

static int make_own_folder(const char *path, const pb_account *account)
{
    if (mkdir(path, 0755) < 0)
        return errno == EEXIST ? 0 : -1;
    return chown(path, account->uid, account->gid) < 0 && errno != EINVAL ? -1 : 0;
}

/* With one uid no other owner can be set, and the command has that uid too. */
static int write_file(const char *path, const pb_volume *volume)
{
    PB_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 ||
        write(fd, volume->content.data, volume->content.size) != (ssize_t)volume->content.size)
        return -1;
    return fchown(fd, volume->uid, volume->gid) < 0 && errno != EINVAL ? -1
                                                                       : fchmod(fd, volume->mode);
}

static int execute(const pb_launch *launch, const pb_operation *operation)
{
    const char *path = operation->path;
    switch (operation->kind) {
    case PB_OP_CHDIR:
        return chdir(path);
    case PB_OP_MOUNT:
        return mount(operation->source, path, operation->type, operation->flags,
                     operation->options);
    case PB_OP_BIND_READ_ONLY:
        return bind_read_only(operation);
    case PB_OP_BIND_DEVICE:
        return bind_device(operation);
    case PB_OP_MKDIR:
        return mkdir(path, 0755) < 0 && errno != EEXIST ? -1 : 0;
    case PB_OP_MKDIR_OWN:
        return make_own_folder(path, &launch->command->account);
    case PB_OP_CREATE:
        return mknod(path, S_IFREG | 0644, 0) < 0 && errno != EEXIST ? -1 : 0;
    case PB_OP_SYMLINK:
        return symlink(operation->source, path);
    case PB_OP_WRITE:
        return write_file(path, &launch->command->volumes.items[operation->slot]);
    case PB_OP_CLONE_MOUNT:
        return clone_mount(operation);
    case PB_OP_ATTACH_MOUNT:
        return attach_mount(operation, &launch->command->volumes.items[operation->slot]);
    case PB_OP_PIVOT:
        return syscall(SYS_pivot_root, ".", ".") < 0 ? -1 : umount2(".", MNT_DETACH);
    case PB_OP_CHROOT:
        return chroot(path) < 0 ? -1 : chdir("/");
    case PB_OP_HOSTNAME:
        return sethostname(path, strlen(path));
    case PB_OP_LOOPBACK:
        return raise_loopback();
    }
    return -1;
}

static void set_up(const pb_launch *launch)
{
    PB_EACH (operation, launch->operations)
        if (execute(launch, operation) < 0)
            report_failure((int)(operation - launch->operations.items));
}

static _Noreturn void run_command(const pb_launch *launch)
{
    const pb_sandbox_command *command = launch->command;
    const int inherited[] = {SIGPIPE, SIGINT, SIGQUIT};
    for (size_t i = 0; i < PB_COUNT(inherited); i++)
        signal(inherited[i], SIG_DFL);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    if (!launch->on_host && !launch->keep_groups)
        /* A namespace with one id denies this. */
        syscall(SYS_setgroups, command->account.groups.count, command->account.groups.items);
    if (!launch->on_host &&
        (pb_confine(launch) < 0 || syscall(SYS_setgid, command->account.gid) < 0 ||
         syscall(SYS_setuid, command->account.uid) < 0))
        report_failure(PB_FAILED_CONFINE);
    int reason = ENOENT;
    PB_EACH (program, launch->programs) {
        execve(*program, (char *const *)command->argv, command->env->items);
        if (errno != ENOENT && errno != ENOTDIR)
            reason = errno;
    }
    errno = reason;
    report_failure(PB_FAILED_EXEC);
}

/* The tracer stays outside the chroot, and the command waits until it is traced. */
static int run_traced(const pb_launch *launch)
{
    int ready[2];
    pid_t child = pipe2(ready, O_CLOEXEC) < 0 ? -1 : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child < 0)
        report_failure(PB_FAILED_CONFINE);
    if (child == 0) {
        close(ready[1]);
        if (read(ready[0], &(char){0}, 1) != 1)
            _exit(127);
        set_up(launch);
        run_command(launch);
    }
    if (pb_tracer_attach(child) < 0 || write(ready[1], "", 1) != 1)
        report_failure(PB_FAILED_TRACE);
    return pb_tracer_run(launch, child);
}

static int run_directly(const pb_launch *launch)
{
    prctl(PR_SET_DUMPABLE, 0);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        run_command(launch);
    if (child < 0)
        report_failure(PB_FAILED_CONFINE);
    int status = launch->on_host ? pb_supervise(child) : 0;
    while (!launch->on_host && wait(&status) != child)
        continue;
    return status;
}

void pb_sandbox_init(const pb_launch *launch)
{
    sigset_t awaited = pb_supervised_signals();
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    prctl(PR_SET_PDEATHSIG, launch->on_host || launch->root ? SIGTERM : SIGKILL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (launch->output >= 0) {
        setsid();
        dup2(launch->output, STDOUT_FILENO);
        dup2(launch->output, STDERR_FILENO);
    }
    dup2(launch->report, PB_REPORT_FD);
    fcntl(PB_REPORT_FD, F_SETFD, FD_CLOEXEC);
    closefrom(PB_REPORT_FD + 1);
    /* If the parent died before the signal was armed, the pipe's other end is already closed. */
    if (poll(&(struct pollfd){PB_REPORT_FD}, 1, 0) != 0)
        _exit(127);
    if (!launch->root)
        set_up(launch);
    /* This comes after the set-up, since a descriptor of the host's /dev/null could change its
     * mode. */
    if (launch->output >= 0) {
        close(STDIN_FILENO);
        open("/dev/null", O_RDONLY);
    }
    /* Our command line and environment are copies of the parent's, and may hold tokens. */
    if (launch->arguments)
        memset(launch->arguments, 0, launch->arguments_size);
    int status = launch->root ? run_traced(launch) : run_directly(launch);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
