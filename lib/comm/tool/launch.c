#include "../group/group.h"
#include "tool.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>

#define GRACE_SECONDS 3.0

enum { MOST_LOCAL_RANKS = 512 };

static void set_number(const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    setenv(name, text, true);
}

static pid_t local_ranks[MOST_LOCAL_RANKS];

/* Passes the signal on to the local ranks, stopped ones too, and waits for them to clean up. */
static void end_on_signal(int number)
{
    for (size_t rank = 0; rank < COUNT(local_ranks); rank++)
        if (local_ranks[rank] > 0 && kill(local_ranks[rank], number) == 0 &&
            kill(local_ranks[rank], SIGCONT) == 0)
            waitpid(local_ranks[rank], NULL, 0);
    comm_shm_abandon(); /* NOLINT(bugprone-signal-handler): it only calls unlink. */
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_cancellation(void)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT(signals); i++)
        if (signal(signals[i], end_on_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

/* After one rank fails, a rank that does not exit soon is stopped or stuck, and is killed. */
static int wait_for_ranks(long count)
{
    int worst = 0;
    double deadline = 0;
    for (long left = count; left;) {
        int status;
        pid_t ended = waitpid(-1, &status, worst ? WNOHANG : 0);
        if (ended < 0)
            return EXIT_FAILURE;
        for (long rank = 0; rank < count; rank++)
            if (ended && local_ranks[rank] == ended) {
                local_ranks[rank] = 0;
                left--;
                worst = MAX(worst, WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
                /* Rank 0 goes on without a rank that was killed, and its report names that one. */
                if (!rank || WIFEXITED(status))
                    deadline = comm_now() + GRACE_SECONDS;
            } else if (!ended && local_ranks[rank] && deadline && comm_now() > deadline) {
                kill(local_ranks[rank], SIGKILL);
            }
        if (!ended)
            usleep(10000);
    }
    return worst;
}

int tool_launch(tool_verb *verb, const tool_options *options)
{
    catch_cancellation();
    if (!options->local_ranks)
        return verb(options);
    if (options->local_ranks > MOST_LOCAL_RANKS)
        return tool_refuse("-n takes at most %d", MOST_LOCAL_RANKS);
    uint64_t secret = 0;
    (void)!getrandom(&secret, sizeof secret, 0);
    set_number("PRIMUSCOMM_SECRET", secret);
    set_number("WORLD_SIZE", options->local_ranks);
    setenv("MASTER_ADDR", "127.0.0.1", true);
    unsetenv("MASTER_PORT");
    for (long rank = 0; rank < options->local_ranks; rank++) {
        set_number("RANK", rank);
        pid_t child = local_ranks[rank] = fork();
        if (child < 0)
            return perror("comm: error: cannot start a rank"), EXIT_FAILURE;
        if (child == 0) {
            memset(local_ranks, 0, sizeof local_ranks);
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return verb(options);
        }
    }
    return wait_for_ranks(options->local_ranks);
}

primuscomm_status tool_open_device(const primuscomm_group *group, bool gpu,
                                   primuscomm_device **device)
{
    int32_t own = primuscomm_rank(group), local_rank = 0;
    for (int32_t rank = 0; gpu && rank < own; rank++)
        local_rank += primuscomm_host_number(group, rank) == primuscomm_host_number(group, own);
    primuscomm_status status =
        primuscomm_device_open(gpu ? PRIMUSCOMM_ANY_GPU : PRIMUSCOMM_CPU, local_rank, device);
    /* A launcher may show each rank its own GPU alone. */
    return status == PRIMUSCOMM_NO_GPU && local_rank
               ? primuscomm_device_open(PRIMUSCOMM_ANY_GPU, 0, device)
               : status;
}

bool tool_has_launcher(void)
{
    return comm_getenv("WORLD_SIZE") || comm_getenv("OMPI_COMM_WORLD_SIZE") ||
           comm_getenv("PMI_SIZE") || comm_getenv("SLURM_STEP_NUM_TASKS");
}
