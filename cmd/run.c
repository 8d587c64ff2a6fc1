#include "verbs.h"

int pb_verb_run(pb_build *build, int opened, const pb_arguments *arguments)
{
    int status = opened < 0 ? -1 : pb_build_run(build, arguments->step, arguments->command);
    return status < 0 ? pb_build_failure(build) : status;
}
