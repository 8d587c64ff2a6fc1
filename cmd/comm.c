#include "verbs.h"

int pb_verb_comm(pb_arguments *arguments)
{
    PB_AUTO(pb_strings) argv = {0};
    pb_strings_add(&argv, arguments->build.comm_program);
    pb_strings_extend(&argv, (const char *const *)arguments->operands.items);
    execvp(argv.items[0], argv.items);
    return pb_fail_without_comm_program(), pb_error_report();
}
