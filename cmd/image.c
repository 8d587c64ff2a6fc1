#include "platforms.h"

#include "build/context.h"
#include "core/user_files.h"
#include "report/attestations.h"
#include "report/report.h"
#include "report/signing.h"

/* Docker calls the config's digest the image's id. An index has no config, so its own digest is
 * used. */
static int write_ids(const pb_docker_flags *docker, const pb_builds *builds,
                     const pb_digest *digest)
{
    const char *id = builds->count > 1 ? digest->text : builds->current->config_digest.text;
    if (docker->iidfile && !*id)
        return pb_fail_usage("--iidfile needs an output that is an image");
    if (docker->iidfile)
        PB_TRY(pb_user_file_replace(docker->iidfile, id, strlen(id)));
    if (!docker->metadata_file)
        return 0;
    PB_AUTO_FREE char *names = pb_strings_join(&docker->tags, ",");
    PB_AUTO_JSON json_t *facts =
        json_pack("{s:s*, s:s*, s:s*}", "containerimage.digest", *id ? digest->text : NULL,
                  "containerimage.config.digest", *id && builds->count == 1 ? id : NULL,
                  "image.name", *names ? names : NULL);
    PB_AUTO_FREE char *text = pb_json_pretty(facts);
    return pb_user_file_replace(docker->metadata_file, text, strlen(text));
}

static int make(const pb_arguments *arguments, pb_platform_builds *builds, pb_digest *digest)
{
    PB_TRY(pb_platform_builds_open(builds, arguments));
    PB_TRY(pb_builds_image(&builds->all, digest));
    PB_TRY(pb_attestations_write(&builds->all, digest));
    return write_ids(&arguments->docker, &builds->all, digest);
}

static bool can_recover(const pb_builds *builds, pb_strings *distrusted)
{
    if (builds->current->solver.exit_code)
        return pb_build_can_recover(builds->current, distrusted);
    PB_EACH (build, *builds)
        if (pb_build_can_recover(*build, distrusted))
            return true;
    return false;
}

int pb_verb_image(pb_arguments *arguments)
{
    if (pb_report_check(&arguments->build.reports) < 0 || pb_signing_check(&arguments->build) < 0)
        return pb_error_report();
    for (;;) {
        PB_AUTO(pb_platform_builds) builds;
        pb_digest digest = {""};
        int outcome = make(arguments, &builds, &digest);
        if (outcome == 0 || !can_recover(&builds.all, &arguments->build.distrusted))
            return pb_finish_verb(arguments, &builds.all, outcome, "digest",
                                  *digest.text ? digest.text : NULL);
    }
}
