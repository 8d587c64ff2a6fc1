#include "tool.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>

enum { MOST_LOCAL_RANKS = 512 };

static void set_number(const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    setenv(name, text, true);
}

int tool_launch(tool_verb *verb, const tool_options *options)
{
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
        pid_t child = fork();
        if (child < 0)
            return perror("comm: error: cannot start a rank"), EXIT_FAILURE;
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return verb(options);
        }
    }
    int worst = 0;
    for (int status; wait(&status) > 0;)
        worst = MAX(worst, WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
    return worst;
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
