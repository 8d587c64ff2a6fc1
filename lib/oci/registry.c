#include "oci/registry.h"

#include "oci/manifest.h"
#include "source/download.h"

static const char accepted_manifests[] =
    PB_MANIFEST_TYPE ", " PB_INDEX_TYPE ", application/vnd.docker.distribution.manifest.v2+json, "
                     "application/vnd.docker.distribution.manifest.list.v2+json";

int pb_registry_pull_manifest(pb_registry *registry, const char *reference, const pb_store *store,
                              pb_digest *digest)
{
    PB_AUTO_FREE char *url = NULL;
    PB_TRY(pb_registry_url(registry, &url, "manifests/%s", reference));
    PB_AUTO(pb_http_response) response = {0};
    PB_TRY(pb_registry_send_with_retries(
        registry, &(pb_http_request){.url = url, .accept = accepted_manifests}, &response));
    if (response.status != 200)
        return pb_http_refused(url, &response), response.status == 404 ? 1 : -1;
    PB_TRY(pb_store_put_bytes(store, pb_buffer_text(&response.body), response.body.size, digest));
    const char *expected = pb_after(reference, "sha256:")
                               ? reference
                               : pb_env_get(&response.headers, "docker-content-digest");
    if (pb_after(expected ?: "", "sha256:") && !pb_equal(expected, digest->text))
        return pb_fail("%s sent a manifest with another digest, %s", url, digest->text);
    return 0;
}

int pb_registry_pull_blob(pb_registry *registry, const pb_digest *digest, const pb_store *store)
{
    PB_AUTO_FREE char *url = NULL;
    PB_TRY(pb_registry_url(registry, &url, "blobs/%s", digest->text));
    pb_download download = {url, store->blobs, pb_registry_send, registry};
    pb_digest expected = *digest;
    return pb_download_run(&download, &expected) == 0 ? 0 : pb_error_is(PB_ERROR_GONE) ? 1 : -1;
}

int pb_registry_has_blob(pb_registry *registry, const pb_digest *digest)
{
    PB_AUTO_FREE char *url = NULL;
    PB_AUTO(pb_http_response) response = {0};
    PB_TRY(pb_registry_url(registry, &url, "blobs/%s", digest->text));
    PB_TRY(pb_registry_send_with_retries(registry, &(pb_http_request){"HEAD", url}, &response));
    return response.status == 200;
}

bool pb_registry_has_manifest(pb_registry *registry, const char *tag, const pb_digest *digest)
{
    PB_AUTO_FREE char *url = NULL;
    PB_AUTO(pb_http_response) response = {0};
    return pb_registry_url(registry, &url, "manifests/%s", tag) == 0 &&
           pb_registry_send(registry, &(pb_http_request){"HEAD", url, accepted_manifests},
                            &response) == 0 &&
           response.status == 200 &&
           pb_equal(pb_env_get(&response.headers, "docker-content-digest"), digest->text);
}

int pb_registry_push_manifest(pb_registry *registry, const char *tag, const char *type,
                              const char *manifest)
{
    PB_AUTO_FREE char *url = NULL;
    PB_TRY(pb_registry_url(registry, &url, "manifests/%s", tag));
    PB_AUTO(pb_http_response) response = {0};
    pb_http_request request = {"PUT", url, .content_type = type, .body = manifest,
                               .body_size = strlen(manifest)};
    /* A registry may lose sight of a blob for a moment, while another build pushes it too. */
    int tries = 0;
    do {
        PB_TRY(pb_registry_send_with_retries(registry, &request, &response));
        response.interrupted = strstr(pb_buffer_text(&response.body), "BLOB_UNKNOWN") &&
                               pb_http_refused(url, &response);
    } while (response.interrupted && pb_http_should_retry(&response, &tries));
    if (response.status / 100 == 2)
        return 0;
    pb_http_refused(url, &response);
    if (response.status != 400 && response.status != 405 && response.status != 415)
        return -1;
    if (strstr(manifest, "\"layers\":[]"))
        (void)pb_hint("some registries take no image without a layer; add a file to it");
    return pb_error_set_kind(PB_ERROR_REFUSED);
}
