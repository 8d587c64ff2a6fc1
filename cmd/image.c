#include "verbs.h"

#include "core/progress.h"

int pb_verb_image(pb_build *build, int opened, const pb_arguments *arguments)
{
    pb_digest digest;
    int exit_code = opened < 0 || pb_build_image(build, &digest) < 0 ? pb_build_failure(build) : 0;
    pb_progress_stop();
    PB_AUTO_JSON json_t *result = json_pack("{s:s?, s:o}", "digest", exit_code ? NULL : digest.text,
                                            "steps", pb_build_report(build));
    if (arguments->json && exit_code != PB_EXIT_USAGE)
        pb_print_json(result);
    else if (!exit_code)
        puts(digest.text);
    return exit_code;
}
