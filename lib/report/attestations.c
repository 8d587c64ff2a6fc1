#include "report/attestations.h"

#include "core/progress.h"
#include "core/user_files.h"
#include "oci/referrers.h"
#include "report/signing.h"

typedef struct {
    const char *type, *older_type;
    json_t *(*make)(const pb_build *build, const pb_digest *image);
} document_kind;

static const document_kind sbom = {"application/spdx+json", "text/spdx+json", pb_sbom_new};
static const document_kind provenance = {"application/vnd.in-toto+json",
                                         "application/vnd.in-toto+json", pb_provenance_new};

typedef struct {
    const pb_digest *image, *index; /* the second is NULL for a lone image */
    bool is_first;                  /* in that index */
} subject;

/* The document is signed for both ways of finding it: as a referrer, and by `cosign
 * verify-attestation`. */
static int attach(const pb_build *build, const pb_location *output, const subject *about,
                  const pb_referrer *referrer, const json_t *document)
{
    PB_OWNED(pb_registry) *registry = pb_registry_new(
        output, (pb_registry_access){true, .skip_tls_check = build->options->skip_tls_check});
    pb_digest own;
    PB_TRY(pb_referrer_push(registry, &build->store, about->image, referrer, &own));
    PB_TRY(pb_sign(build, output, &own));
    const char *type = pb_json_text(document, "predicateType") ?: "https://spdx.dev/Document";
    const json_t *predicate = json_object_get(document, "predicate") ?: document;
    PB_TRY(pb_sign_statement(build, output, about->image, type, predicate, true));
    /* A tag names the index, and cosign does not look inside it. */
    return about->index
               ? pb_sign_statement(build, output, about->index, type, predicate, about->is_first)
               : 0;
}

/* Signatures and referrers belong to a repository, however many tags the image has there. */
static bool is_first_of_its_repository(const pb_build *build, const pb_location *output)
{
    for (const pb_location *other = build->outputs.items; other < output; other++)
        if (pb_equal(other->host, output->host) && pb_equal(other->repository, output->repository))
            return false;
    return output->kind == PB_AT_REGISTRY;
}

static int write_one(const pb_build *build, const subject *about, const char *path,
                     const document_kind *kind)
{
    if (!path && !build->options->attests)
        return 0;
    PB_AUTO_JSON json_t *document = kind->make(build, about->image);
    if (!document)
        return -1;
    PB_AUTO_FREE char *text = pb_json_pretty(document);
    PB_AUTO_FREE char *own_path = path ? pb_build_own_path(build, path) : NULL;
    if (own_path)
        PB_TRY(pb_user_make_parent(own_path) ?: pb_user_file_replace(own_path, text, strlen(text)));
    pb_referrer referrer = {kind->type, kind->older_type, text};
    PB_EACH (output, build->outputs)
        if (build->options->attests && is_first_of_its_repository(build, output) &&
            attach(build, output, about, &referrer, document) < 0)
            return pb_error_attribute(output->text);
    return 0;
}

static int sign_outputs(const pb_build *build, const pb_digest *digest)
{
    PB_EACH (output, build->outputs) {
        if (!build->options->signing_key || !is_first_of_its_repository(build, output))
            continue;
        if (pb_sign(build, output, digest) < 0)
            return pb_hint("the image is pushed, but not signed"), pb_error_attribute(output->text);
        pb_say("output: signed %s/%s@%s", output->host, output->repository, digest->text);
    }
    return 0;
}

int pb_attestations_write(const pb_builds *builds, const pb_digest *digest)
{
    PB_EACH (each, *builds) {
        const pb_build *build = *each;
        subject about = {&build->image_digest, builds->count > 1 ? digest : NULL,
                         each == builds->items};
        PB_TRY(write_one(build, &about, build->options->sbom, &sbom));
        PB_TRY(write_one(build, &about, build->options->provenance, &provenance));
        PB_TRY(sign_outputs(build, about.image));
    }
    return builds->count > 1 ? sign_outputs(builds->current, digest) : 0;
}
