#include "verbs.h"

#include "build/context.h"
#include "core/user_files.h"
#include "report/attestations.h"
#include "report/report.h"
#include "report/signing.h"

/* Docker calls the config's digest the image's id. */
static int write_ids(const pb_docker_flags *docker, const pb_build *build, const pb_digest *digest)
{
    const char *id = build->config_digest.text;
    if (docker->iidfile && !*id)
        return pb_fail_usage("--iidfile needs an output that is an image");
    if (docker->iidfile)
        PB_TRY(pb_user_file_replace(docker->iidfile, id, strlen(id)));
    if (!docker->metadata_file)
        return 0;
    PB_AUTO_FREE char *names = pb_strings_join(&docker->tags, ",");
    PB_AUTO_JSON json_t *facts = json_pack(
        "{s:s*, s:s*, s:s*}", "containerimage.digest", *id ? digest->text : NULL,
        "containerimage.config.digest", *id ? id : NULL, "image.name", *names ? names : NULL);
    PB_AUTO_FREE char *text = pb_json_pretty(facts);
    return pb_user_file_replace(docker->metadata_file, text, strlen(text));
}

int pb_verb_image(pb_arguments *arguments)
{
    if (pb_report_check(&arguments->build.reports) < 0 || pb_signing_check(&arguments->build) < 0)
        return pb_error_report();
    for (;;) {
        PB_OWNED(pb_build) *build = NULL;
        pb_digest digest = {""};
        int outcome =
            pb_build_open(&arguments->build, &build) < 0 || pb_build_image(build, &digest) < 0
                ? -1
                : pb_attestations_write(build, &digest) ?: write_ids(&arguments->docker, build, &digest);
        if (outcome == 0 || !pb_build_can_recover(build, &arguments->build.distrusted))
            return pb_conclude(arguments, build, outcome, "digest",
                               *digest.text ? digest.text : NULL);
    }
}
