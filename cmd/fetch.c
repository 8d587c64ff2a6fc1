#include "verbs.h"

int pb_verb_fetch(pb_arguments *arguments)
{
    PB_OWNED(pb_build) *build = NULL;
    if (pb_build_open(&arguments->build, &build) < 0 || pb_build_fetch(build) < 0)
        return pb_build_failure(build);
    return 0;
}
