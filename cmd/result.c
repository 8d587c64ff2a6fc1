#include "verbs.h"

#include "core/progress.h"
#include "report/github.h"
#include "report/report.h"

int pb_conclude(const pb_arguments *arguments, pb_build *build, int outcome, const char *key,
                const char *product)
{
    int exit_code = outcome < 0 ? pb_build_failure(build) : 0;
    pb_progress_stop();
    pb_github_annotate(build);
    product = exit_code ? NULL : product;
    PB_AUTO_JSON json_t *result = json_pack("{s:n, s:o}", key, "steps", pb_build_report(build));
    pb_json_set_text(result, key, product);
    if (arguments->json && exit_code != PB_EXIT_USAGE)
        pb_print_result(arguments, result);
    else if (product)
        printf("%s%s%s\n", product, arguments->build.variant ? " " : "",
               arguments->build.variant ?: "");
    if (pb_report_write(&arguments->build.reports, build, exit_code,
                        pb_json_text(result, "digest")) == 0)
        return exit_code;
    int report_code = pb_error_report();
    return exit_code ?: report_code;
}
