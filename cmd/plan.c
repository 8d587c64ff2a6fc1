#include "platforms.h"

#include "core/progress.h"

enum { REASONS_SHOWN = 12 };

static void print_step(const json_t *step)
{
    const char *status = pb_json_text(step, "status");
    PB_AUTO(pb_strings) reasons = pb_json_to_strings(json_object_get(step, "reasons"));
    printf("%s: %s", pb_json_text(step, "name"),
           pb_equal(status, "build")   ? "will build"
           : pb_equal(status, "maybe") ? "may build"
                                       : status);
    for (size_t i = 0; i < PB_MIN(reasons.count, REASONS_SHOWN); i++)
        printf("%s %s", i ? ";" : ":", reasons.items[i]);
    if (reasons.count > REASONS_SHOWN)
        printf("; and %zu more", reasons.count - REASONS_SHOWN);
    putchar('\n');
}

static void print_steps(const json_t *steps)
{
    const char *heading = NULL;
    PB_JSON_EACH (step, steps) {
        const char *platform = pb_json_text(step, "platform");
        if (platform && !pb_equal(platform, heading))
            printf("# %s\n", heading = platform);
        print_step(step);
    }
}

int pb_verb_plan(pb_arguments *arguments)
{
    arguments->build.dry = true;
    PB_AUTO(pb_platform_builds) builds;
    if (pb_platform_builds_open(&builds, arguments) < 0)
        return pb_build_failure(builds.all.current);
    PB_AUTO_JSON json_t *steps = json_array();
    PB_EACH (build, builds.all) {
        PB_AUTO_JSON json_t *own = NULL;
        if (pb_build_plan(*build, &own) < 0)
            return pb_build_failure(*build);
        pb_platform_add_steps(*build, PB_STEAL(own), steps);
    }
    pb_progress_stop();
    PB_AUTO_JSON json_t *result = json_pack("{s:O}", "steps", steps);
    if (arguments->build.variant && !arguments->json)
        printf("# %s\n", arguments->build.variant);
    if (arguments->json)
        pb_print_result(arguments, result);
    else
        print_steps(steps);
    return 0;
}
