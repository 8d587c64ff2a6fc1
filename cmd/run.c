#include "verbs.h"

int pb_verb_run(pb_arguments *arguments)
{
    /* People usually call `run` to debug a failed check, so checks must not stop it. */
    arguments->build.no_checks = arguments->build.no_tests = true;
    const char *const *command = (const char *const *)arguments->operands.items ?: PB_ARGV(NULL);
    PB_OWNED(pb_build) *build = NULL;
    int status = pb_build_open(&arguments->build, &build) < 0
                     ? -1
                     : pb_build_run(build, arguments->step, &arguments->volumes, command);
    return status < 0 ? pb_build_failure(build) : status;
}
