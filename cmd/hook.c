#include "verbs.h"

int pb_verb_hook_run(pb_arguments *arguments)
{
    int exit_code = pb_hook_run(&arguments->node, &arguments->operands);
    /* --kill-on-bad-exit may end the step before srun has passed our message on. */
    if (exit_code && pb_getenv("SLURM_STEP_ID"))
        sleep(1);
    return exit_code;
}

int pb_verb_hook_list(pb_arguments *arguments)
{
    return pb_hook_list(&arguments->node);
}

int pb_verb_hook_facts(pb_arguments *arguments)
{
    return pb_hook_print_facts(&arguments->node, &arguments->operands);
}

int pb_verb_hook_health(pb_arguments *arguments)
{
    return pb_hook_health(&arguments->node, arguments->json);
}

int pb_verb_bind(pb_arguments *arguments)
{
    return pb_bind(&arguments->node, &arguments->operands);
}
