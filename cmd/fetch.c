#include "platforms.h"

int pb_verb_fetch(pb_arguments *arguments)
{
    PB_AUTO(pb_platform_builds) builds;
    if (pb_platform_builds_open(&builds, arguments) < 0)
        return pb_build_failure(builds.all.current);
    PB_EACH (build, builds.all) {
        pb_builds_select(&builds.all, *build);
        if (pb_build_fetch(*build) < 0)
            return pb_build_failure(*build);
    }
    return 0;
}
