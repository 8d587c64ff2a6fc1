#include "verbs.h"

int pb_verb_comm(pb_arguments *arguments)
{
    PB_AUTO(pb_strings) argv = {0};
    pb_strings_add(&argv, arguments->build.comm_program);
    pb_strings_extend(&argv, (const char *const *)arguments->operands.items);
    PB_AUTO(pb_strings) env = {0};
    if (pb_equal(argv.items[1], "check") && pb_comm_check_variables(&arguments->node, &env) < 0)
        return pb_error_report();
    PB_EACH (entry, env) {
        char *value = *entry;
        const char *name = strsep(&value, "=");
        setenv(name, value, true);
    }
    execvp(argv.items[0], argv.items);
    return pb_fail_without_comm_program(), pb_error_report();
}
