#include "platforms.h"

#include "build/context.h"
#include "core/progress.h"
#include "report/github.h"
#include "report/report.h"

static const char *digest_of(const pb_build *build, int exit_code)
{
    return !exit_code && *build->image_digest.text ? build->image_digest.text : NULL;
}

static json_t *result_of(const pb_builds *builds, int exit_code)
{
    json_t *steps = json_array(), *result = json_pack("{s:o}", "steps", steps);
    PB_EACH (build, *builds) {
        pb_platform_add_steps(*build, pb_build_step_statuses(*build), steps);
        if ((*build)->options->is_one_of_several)
            json_object_set_new(pb_json_member(result, "platforms", json_object()),
                                (*build)->platform->name,
                                json_pack("s?", digest_of(*build, exit_code)));
    }
    return result;
}

int pb_finish_verb(const pb_arguments *arguments, const pb_builds *builds, int outcome,
                   const char *key, const char *product)
{
    int exit_code = outcome < 0 ? pb_build_failure(builds->current) : 0;
    pb_progress_stop();
    pb_github_annotate(builds->current);
    product = exit_code ? NULL : product;
    PB_AUTO_JSON json_t *result = result_of(builds, exit_code);
    json_object_set_new(result, key, json_null());
    pb_json_set_text(result, key, product);
    if (arguments->json && exit_code != PB_EXIT_USAGE)
        pb_print_result(arguments, result);
    else if (product)
        printf("%s%s%s\n", product, arguments->build.variant ? " " : "",
               arguments->build.variant ?: "");
    PB_EACH (build, *builds)
        if (pb_report_write(&arguments->build.reports, *build, exit_code,
                            digest_of(*build, exit_code)) < 0) {
            int report_code = pb_error_report();
            return exit_code ?: report_code;
        }
    return exit_code;
}
