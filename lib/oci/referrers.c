#include "oci/referrers.h"

#include "core/progress.h"
#include "oci/manifest.h"

static int push_text(pb_registry *registry, const pb_store *store, const char *type,
                     const char *text, json_t **descriptor)
{
    pb_digest digest;
    PB_AUTO_FREE char *upload = NULL;
    PB_TRY(pb_store_put_bytes(store, text, strlen(text), &digest));
    *descriptor = pb_descriptor_new(type, &digest, (json_int_t)strlen(text));
    PB_TRY(pb_registry_begin_upload(registry, &digest, NULL, &upload));
    return upload ? pb_registry_upload_blob(registry, upload, &digest, store) : 0;
}

static bool lists_referrers(pb_registry *registry, const pb_digest *subject)
{
    PB_AUTO_FREE char *url = NULL;
    PB_AUTO(pb_http_response) response = {0};
    /* The OCI-Subject header does not tell: a registry may know subjects and not list them. */
    return pb_registry_url(registry, &url, "referrers/%s", subject->text) == 0 &&
           pb_registry_send_with_retries(
               registry, &(pb_http_request){.url = url, .accept = PB_INDEX_TYPE}, &response) == 0 &&
           response.status == 200 && strstr(pb_buffer_text(&response.body), "\"manifests\"");
}

/* A registry without the referrers API keeps the list as an index, under a tag of the digest. */
static int add_to_index(pb_registry *registry, const pb_store *store, const pb_digest *subject,
                        json_t *descriptor)
{
    PB_AUTO_FREE char *tag = pb_format("sha256-%s", pb_digest_hex(subject));
    PB_AUTO(pb_buffer) old_text = {0};
    pb_digest digest;
    int absent = pb_registry_pull_manifest(registry, tag, store, &digest);
    PB_TRY(absent ?: pb_store_read_blob(store, &digest, &old_text));
    PB_AUTO_JSON json_t *old = absent ? NULL : pb_json_parse(&old_text, tag);
    json_t *entries = json_array();
    PB_JSON_EACH (entry, json_object_get(old, "manifests"))
        if (!json_equal(entry, descriptor))
            json_array_append(entries, entry);
    json_array_append(entries, descriptor);
    PB_AUTO_JSON json_t *index = json_pack("{s:i, s:s, s:o}", "schemaVersion", 2, "mediaType",
                                           PB_INDEX_TYPE, "manifests", entries);
    PB_AUTO_FREE char *text = pb_json_compact(index);
    pb_error_clear();
    return pb_registry_push_manifest(registry, tag, PB_INDEX_TYPE, text);
}

/* The plain form has only media types that Quay and GitLab have long had on their lists. */
static int push_manifest(pb_registry *registry, const pb_store *store, json_t *subject,
                         const pb_referrer *referrer, bool is_plain, json_t **descriptor)
{
    PB_AUTO_JSON json_t *config = NULL;
    PB_AUTO_JSON json_t *document = NULL;
    PB_AUTO_JSON json_t *plain_config = json_pack(
        "{s:s, s:s, s:{}, s:{s:s, s:[s]}}", "architecture", "unknown", "os", "unknown", "config",
        "rootfs", "type", "layers", "diff_ids", pb_digest_of_text(referrer->text).text);
    PB_AUTO_FREE char *config_text = is_plain ? pb_json_compact(plain_config) : pb_copy("{}");
    PB_TRY(push_text(registry, store,
                     is_plain ? "application/vnd.oci.image.config.v1+json"
                              : "application/vnd.oci.empty.v1+json",
                     config_text, &config));
    PB_TRY(push_text(registry, store, is_plain ? referrer->older_type : referrer->type,
                     referrer->text, &document));
    PB_AUTO_JSON json_t *manifest =
        json_pack("{s:i, s:s, s:s*, s:O, s:[O], s:O}", "schemaVersion", 2, "mediaType",
                  PB_MANIFEST_TYPE, "artifactType", is_plain ? NULL : referrer->type, "config",
                  config, "layers", document, "subject", subject);
    PB_AUTO_FREE char *bytes = pb_json_compact(manifest);
    pb_digest digest = pb_digest_of_text(bytes);
    PB_TRY(pb_registry_push_manifest(registry, digest.text, PB_MANIFEST_TYPE, bytes));
    *descriptor = pb_descriptor_new(PB_MANIFEST_TYPE, &digest, (json_int_t)strlen(bytes));
    pb_json_set_text(*descriptor, "artifactType", referrer->type);
    return 0;
}

int pb_referrer_push(pb_registry *registry, const pb_store *store, const pb_digest *subject,
                     const pb_referrer *referrer, pb_digest *digest)
{
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_store_read_blob(store, subject, &text));
    PB_AUTO_JSON json_t *image = pb_json_parse(&text, "the manifest");
    PB_AUTO_JSON json_t *about = pb_descriptor_new(
        pb_json_text(image, "mediaType") ?: PB_MANIFEST_TYPE, subject, (json_int_t)text.size);
    PB_AUTO_JSON json_t *descriptor = NULL;
    if (push_manifest(registry, store, about, referrer, false, &descriptor) < 0) {
        if (!pb_error_is(PB_ERROR_REFUSED))
            return -1;
        pb_say("output: the registry takes no artifact of the type %s, so it gets an image's "
               "manifest with a layer of the type %s",
               referrer->type, referrer->older_type);
        pb_error_clear();
        PB_TRY(push_manifest(registry, store, about, referrer, true, &descriptor));
    }
    PB_TRY(pb_descriptor_digest(descriptor, digest));
    return lists_referrers(registry, subject) ? 0
                                              : add_to_index(registry, store, subject, descriptor);
}
