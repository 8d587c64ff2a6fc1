#include "verbs.h"

#include "report/attestations.h"
#include "report/report.h"

int pb_verb_image(pb_arguments *arguments)
{
    if (pb_report_check(&arguments->build.reports) < 0)
        return pb_error_report();
    for (;;) {
        PB_OWNED(pb_build) *build = NULL;
        pb_digest digest = {""};
        int outcome =
            pb_build_open(&arguments->build, &build) < 0 || pb_build_image(build, &digest) < 0
                ? -1
                : pb_attestations_write(build, &digest);
        if (outcome == 0 || !pb_build_can_recover(build, &arguments->build.distrusted))
            return pb_conclude(arguments, build, outcome, "digest",
                               *digest.text ? digest.text : NULL);
    }
}
