#include "sandbox/chroot/tracer.h"

#include <poll.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static long trace(int request, pid_t id, uintptr_t data)
{
    return syscall(SYS_ptrace, request, id, 0, data);
}

int pb_tracer_attach(pid_t command)
{
    return (int)trace(PTRACE_SEIZE, command,
                      PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL |
                          PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK);
}

/* Returns the status with which the thread has ended meanwhile, or 0. */
static int serve_call(const pb_launch *launch, pid_t id)
{
    pb_tracee tracee;
    bool awaits_end = pb_tracee_open(&tracee, id) && pb_tracer_serve(launch, &tracee);
    trace(awaits_end ? PTRACE_SYSCALL : PTRACE_CONT, id, 0);
    if (tracee.pending && WIFSTOPPED(tracee.pending))
        return kill(id, SIGSTOP), 0;
    return tracee.pending;
}

static int handle_stop(const pb_launch *launch, pid_t id, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_SECCOMP)
        return serve_call(launch, id);
    struct __ptrace_syscall_info info;
    bool ends_call = signal == (SIGTRAP | 0x80);
    if (ends_call && syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info) > 0 &&
        info.op == PTRACE_SYSCALL_INFO_EXIT && info.exit.rval >= 0)
        pb_tracer_note_written(launch, id, (int)info.exit.rval);
    /* A process that job control has stopped must stay so. */
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
        trace(PTRACE_LISTEN, id, 0);
    else
        trace(PTRACE_CONT, id, event || ends_call ? 0 : signal);
    return 0;
}

/* Changing our fsuid clears the parent-death signal, so the parent's pipe is polled too. */
static bool should_continue(int signals, int timeout)
{
    struct pollfd both[] = {{signals, POLLIN}, {PB_REPORT_FD}};
    struct signalfd_siginfo info = {0};
    if (poll(both, PB_COUNT(both), timeout) > 0 && both->revents)
        (void)!read(signals, &info, sizeof info);
    return !both[1].revents && info.ssi_signo != SIGTERM;
}

int pb_tracer_run(const pb_launch *launch, pid_t command)
{
    enum { CALLS_BETWEEN_POLLS = 256 };
    sigset_t awaited = pb_supervised_signals();
    int signals = signalfd(-1, &awaited, SFD_CLOEXEC), result = -1;
    for (unsigned turn = 1; result < 0; turn++) {
        int status;
        pid_t id = waitpid(-1, &status, __WALL | WNOHANG);
        if (id < 0 ||
            ((!id || turn % CALLS_BETWEEN_POLLS == 0) && !should_continue(signals, id ? 0 : -1)))
            break;
        if (id && WIFSTOPPED(status) && !(status = handle_stop(launch, id, status)))
            continue;
        result = id == command ? status : -1;
    }
    pb_kill_descendants();
    return result < 0 ? W_EXITCODE(0, SIGKILL) : result;
}
