#include "verbs.h"

int pb_verb_fetch(pb_build *build, int opened, const pb_arguments *arguments)
{
    return opened < 0 || pb_build_fetch(build) < 0 ? pb_build_failure(build) : 0;
}
