#include "verbs.h"

#include "install/install.h"
#include "report/report.h"

int pb_verb_install(pb_arguments *arguments)
{
    PB_AUTO(pb_prefix) prefix = {0};
    if (pb_report_check(&arguments->build.reports) < 0 ||
        pb_prefix_open(&prefix, arguments->prefix) < 0)
        return pb_error_report();
    PB_OWNED(pb_build) *build = NULL;
    int outcome = pb_install(&prefix, &arguments->build, &build);
    return pb_finish_verb(arguments, &(pb_builds){&build, 1, build}, outcome, "prefix", prefix.dir);
}
