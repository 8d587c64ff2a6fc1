/* This runs in a clone of a process with threads, so it may not allocate or take locks. */
#include "sandbox/operation.h"

#include <sys/wait.h>

sigset_t pb_supervised_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    return signals;
}

/* We are a subreaper, so orphans become our children and each round finds the next generation. */
static bool kill_children(void)
{
    PB_AUTO_CLOSE int fd = open("/proc/thread-self/children", O_RDONLY);
    bool any = false;
    pid_t pid = 0;
    for (char c; read(fd, &c, 1) == 1;) {
        if (c == ' ' && pid > 0)
            any |= kill(pid, SIGKILL) == 0;
        pid = c == ' ' ? 0 : pid * 10 + c - '0';
    }
    return any;
}

void pb_kill_descendants(void)
{
    /* A tracer must also reap the threads of a process that it has killed, or that never ends. */
    while (kill_children())
        waitpid(-1, NULL, __WALL);
}

int pb_supervise(pid_t command)
{
    sigset_t signals = pb_supervised_signals();
    int result = -1, status;
    while (result < 0 && sigwaitinfo(&signals, NULL) != SIGTERM)
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            result = ended == command ? status : result;
    pb_kill_descendants();
    return result < 0 ? W_EXITCODE(0, SIGKILL) : result;
}
