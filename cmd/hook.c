#include "verbs.h"

int pb_verb_hook_run(pb_arguments *arguments)
{
    return pb_hook_run(&arguments->node, &arguments->operands);
}

int pb_verb_hook_list(pb_arguments *arguments)
{
    return pb_hook_list(&arguments->node);
}

int pb_verb_hook_facts(pb_arguments *arguments)
{
    return pb_hook_print_facts(&arguments->node, &arguments->operands);
}

int pb_verb_bind(pb_arguments *arguments)
{
    return pb_bind(&arguments->node, &arguments->operands);
}
