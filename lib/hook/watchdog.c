#include "hook/watchdog.h"

#include "core/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { LINE_LIMIT = 1 << 20, GRACE_MILLISECONDS = 1000, POLL_MILLISECONDS = 10 };

/* A container's first process gets no signal that it does not handle. */
static const int signals[] = {SIGALRM, SIGCHLD, SIGTERM, SIGINT, SIGHUP};
static struct sigaction inherited[PB_COUNT(signals)];
static const char *volatile timeout_report, *volatile final_output;
static volatile pid_t child_group;

static void kill_child_group(int number)
{
    kill(-child_group, number);
    for (int waited = 0; waited < GRACE_MILLISECONDS && waitpid(child_group, NULL, WNOHANG) == 0;
         waited += POLL_MILLISECONDS)
        poll(NULL, 0, POLL_MILLISECONDS);
    kill(-child_group, SIGKILL);
}

static void exit_on_signal(int number)
{
    if (child_group)
        kill_child_group(number == SIGALRM ? SIGTERM : number);
    if (number == SIGALRM)
        (void)!write(STDERR_FILENO, timeout_report, strlen(timeout_report));
    (void)!write(STDOUT_FILENO, final_output, strlen(final_output));
    _exit(number == SIGALRM ? PB_EXIT_FAILED : 128 + number);
}

void pb_watchdog_start(unsigned seconds, const char *report, const char *eval_failure)
{
    timeout_report = report;
    final_output = eval_failure;
    for (size_t i = 0; i < PB_COUNT(signals); i++) {
        sigaction(signals[i], NULL, &inherited[i]);
        if (signals[i] == SIGCHLD)
            signal(SIGCHLD, SIG_DFL);
        else if (signals[i] == SIGALRM || inherited[i].sa_handler != SIG_IGN)
            signal(signals[i], exit_on_signal);
    }
    alarm(seconds);
}

void pb_watchdog_stop(void)
{
    alarm(0);
    for (size_t i = 0; i < PB_COUNT(signals); i++)
        sigaction(signals[i], &inherited[i], NULL);
}

static _Noreturn void exec_child(const pb_child *child, int output, int failure)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (child->env)
        PB_EACH (entry, *child->env)
            putenv(*entry);
    if (!child->dir || chdir(child->dir) == 0)
        execvp(child->argv[0], (char *const *)child->argv);
    (void)!write(failure, &errno, sizeof errno);
    _exit(127);
}

static int pass_lines(const pb_child *child, pb_buffer *text, size_t fresh)
{
    char *line = text->data, *end = text->data + text->size;
    for (char *from = end - fresh, *stop; (stop = memchr(from, '\n', end - from)); from = line) {
        *stop = '\0';
        PB_TRY(child->read_line(line, stop - line, child->context));
        line = stop + 1;
    }
    memmove(text->data, line, text->size = end - line);
    if (text->size > LINE_LIMIT)
        return pb_fail("it floods its output with a line of more than 1 MiB; send that to a file");
    return 0;
}

static bool has_exited(void)
{
    siginfo_t about = {0};
    return waitid(P_PID, child_group, &about, WEXITED | WNOHANG | WNOWAIT) < 0 || about.si_pid;
}

static int read_output(const pb_child *child, int fd)
{
    PB_AUTO(pb_buffer) text = {0};
    char block[64 << 10]; /* all that a pipe holds */
    size_t total = 0;
    double deadline = pb_now() + child->seconds;
    for (bool exited = false; !exited;) {
        exited = has_exited();
        if (!exited && child->seconds && pb_now() > deadline)
            return pb_fail("it has not finished within %u s", child->seconds);
        if (poll(&(struct pollfd){fd, POLLIN}, 1, exited ? 0 : POLL_MILLISECONDS) <= 0)
            continue;
        ssize_t size = read(fd, block, sizeof block);
        if (size <= 0 && !child->seconds)
            break;
        /* The program has closed its output, and may still hang while it closes a device. */
        if (size <= 0) {
            poll(NULL, 0, !exited);
            continue;
        }
        if (child->output_limit && (total += size) > child->output_limit)
            return pb_fail("it floods its output with more than the limit of %zu MiB; send that "
                           "to a file",
                           child->output_limit >> 20);
        pb_buffer_add(&text, block, size);
        PB_TRY(pass_lines(child, &text, size));
    }
    pb_buffer_add(&text, "\n", 1);
    return text.size > 1 ? pass_lines(child, &text, 1) : 0;
}

int pb_child_run(const pb_child *child)
{
    int output[2], failure[2];
    if (pipe2(output, O_CLOEXEC) < 0 || pipe2(failure, O_CLOEXEC) < 0)
        return pb_fail_errno("cannot start %s", child->argv[0]);
    PB_AUTO_CLOSE int lines = output[0];
    PB_AUTO_CLOSE int errors = failure[0];
    pid_t pid = fork();
    if (pid == 0)
        exec_child(child, output[1], failure[1]);
    close(output[1]);
    close(failure[1]);
    if (pid < 0)
        return pb_fail_errno("cannot start %s", child->argv[0]);
    child_group = pid;
    int result = read(errors, &errno, sizeof errno) > 0
                     ? pb_fail_errno("cannot start %s", child->argv[0])
                     : read_output(child, lines);
    if (result < 0)
        kill(-pid, SIGKILL);
    /* A program that hangs in a driver survives SIGKILL, so it cannot be waited for. */
    bool may_hang = result < 0 && child->seconds;
    if (may_hang)
        kill_child_group(SIGKILL);
    int status = may_hang ? -1 : pb_process_wait(pid);
    child_group = 0;
    return result < 0 ? -1 : status;
}
