#include "core/process.h"

#include "core/file.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

int pb_process_wait(pid_t pid)
{
    int status;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return pb_fail_errno("cannot wait for process %d", pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int collect(int fd, pb_buffer *text)
{
    lseek(fd, 0, SEEK_SET);
    return pb_read_all(fd, "a program's output", 64 << 20, text);
}

static pb_strings environment_with(const char *const *additions)
{
    pb_strings env = {0};
    pb_strings_extend(&env, (const char *const *)environ);
    for (; additions && *additions; additions++) {
        PB_AUTO_FREE char *name = pb_copy_n(*additions, strcspn(*additions, "="));
        pb_env_set(&env, name, *additions + strlen(name) + 1);
    }
    return env;
}

int pb_process_run(const pb_command *command)
{
    /* Files in memory, unlike pipes, cannot fill up while we wait. */
    PB_AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    PB_AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    PB_AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    PB_AUTO_CLOSE int failure = memfd_create("failure", MFD_CLOEXEC);
    const char *text = command->input ?: "";
    if (failure < 0 || pwrite(input, text, strlen(text), 0) < 0)
        return pb_fail_errno("cannot start %s", command->argv[0]);
    PB_AUTO(pb_strings) env = environment_with(command->env);
    pid_t pid = _Fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGPIPE, SIG_DFL);
        dup2(input, STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(command->errors ? errors : output, STDERR_FILENO);
        if (!command->dir || chdir(command->dir) == 0)
            execvpe(command->argv[0], (char *const *)command->argv, env.items ?: environ);
        (void)!write(failure, &errno, sizeof errno);
        _exit(127);
    }
    int status = pid < 0 ? -1 : pb_process_wait(pid);
    if (pid < 0 || pread(failure, &errno, sizeof errno, 0) > 0)
        return pb_fail_errno("cannot start %s", command->argv[0]);
    PB_TRY(collect(output, command->output));
    if (command->errors)
        PB_TRY(collect(errors, command->errors));
    return status;
}

char *pb_find_program(const char *name, const char *usual_folder)
{
    PB_AUTO_FREE char *places = pb_format("%s:%s", getenv("PATH") ?: "", usual_folder);
    PB_AUTO(pb_strings) folders = pb_split(places, ":");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, name);
        if (access(path, X_OK) == 0 && !pb_is_directory(path))
            return PB_STEAL(path);
    }
    return NULL;
}

int pb_core_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

double pb_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
