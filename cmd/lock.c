#include "verbs.h"

/* Opening a build pins it. */
int pb_verb_lock(pb_build *build, int opened, const pb_arguments *arguments)
{
    return opened < 0 ? pb_build_failure(build) : 0;
}
