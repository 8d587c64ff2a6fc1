#include "report/attestations.h"

#include "core/user_files.h"
#include "oci/referrers.h"
#include "recipe/matrix.h"

static int write_one(const pb_build *build, const pb_digest *image, const char *path,
                     const char *type, json_t *(*make)(const pb_build *, const pb_digest *))
{
    if (!path && !build->options->attests)
        return 0;
    PB_AUTO_JSON json_t *document = make(build, image);
    PB_AUTO_FREE char *text = pb_json_pretty(document);
    PB_AUTO_FREE char *own_path = path ? pb_variant_path(path, build->options->variant) : NULL;
    if (own_path)
        PB_TRY(pb_user_make_parent(own_path) ?: pb_user_file_replace(own_path, text, strlen(text)));
    PB_EACH (output, build->outputs) {
        if (output->kind != PB_AT_REGISTRY || !build->options->attests)
            continue;
        PB_OWNED(pb_registry) *registry = pb_registry_new(
            output, (pb_registry_access){true, .skip_tls_check = build->options->skip_tls_check});
        if (pb_referrer_push(registry, &build->store, image, type, text) < 0)
            return pb_error_attribute(output->text);
    }
    return 0;
}

int pb_attestations_write(const pb_build *build, const pb_digest *image)
{
    const pb_build_options *options = build->options;
    PB_TRY(write_one(build, image, options->sbom, "application/spdx+json", pb_sbom_new));
    return write_one(build, image, options->provenance, "application/vnd.in-toto+json",
                     pb_provenance_new);
}
