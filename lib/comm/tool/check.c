#include "check.h"

#define USUAL_TIMEOUT 60.0

static primuscomm_status examine(check_run *run)
{
    int32_t rank = primuscomm_rank(run->group);
    run->ranks = primuscomm_size(run->group);
    ALLOCATE(run->identities, run->ranks);
    ALLOCATE(run->pairs, (size_t)run->ranks * run->ranks);
    TRY(check_measure(run));
    check_identity *own = &run->identities[rank];
    check_read_versions(own);
    int32_t remote = 0;
    while (remote < run->ranks && !check_is_remote(run, rank, remote))
        remote++;
    snprintf(own->transport, sizeof own->transport, "%s", primuscomm_transport(run->group, remote));
    TRY(primuscomm_allgather(run->group, own, run->identities, sizeof *own, NULL));
    TRY(check_judge(run));
    if (rank == 0)
        (run->options->json ? check_print_json : check_print_text)(run);
    fflush(stdout);
    /* srun may kill the others as soon as one fails. */
    return primuscomm_barrier(run->group);
}

int tool_check(const tool_options *options)
{
    if (options->slow_below >= 1)
        return tool_refuse("--slow-below is a fraction below 1, such as 0.5");
    check_run run = {options};
    primuscomm_join_options join = {.timeout = options->timeout
                                                   ?: comm_setting(SETTING_TIMEOUT) ? 0
                                                                                    : USUAL_TIMEOUT,
                                    .without_absent = true};
    primuscomm_status status = primuscomm_join(&join, &run.group) ?: examine(&run);
    if (status != PRIMUSCOMM_OK && options->json && run.group && primuscomm_rank(run.group) == 0)
        check_print_failure(primuscomm_launch_size(run.group), primuscomm_last_error());
    int code = status != PRIMUSCOMM_OK ? tool_report(status) : run.suspect_count > 0;
    primuscomm_leave(run.group);
    free(run.identities);
    free(run.pairs);
    free(run.suspects);
    return code;
}
