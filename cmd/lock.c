#include "verbs.h"

/* Opening a build pins it. */
int pb_verb_lock(pb_arguments *arguments)
{
    PB_OWNED(pb_build) *build = NULL;
    return pb_build_open(&arguments->build, &build) < 0 ? pb_build_failure(build) : 0;
}
