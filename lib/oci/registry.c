#include "oci/registry.h"

#include "oci/manifest.h"
#include "source/download.h"
#include "source/url.h"

static const char accepted_manifests[] =
    PB_MANIFEST_TYPE ", " PB_INDEX_TYPE ", application/vnd.docker.distribution.manifest.v2+json, "
                     "application/vnd.docker.distribution.manifest.list.v2+json";

int pb_registry_pull_manifest(pb_registry *registry, const char *reference, const pb_store *store,
                              pb_digest *digest)
{
    PB_AUTO_FREE char *url = NULL;
    PB_TRY(pb_registry_url(registry, &url, "manifests/%s", reference));
    PB_AUTO(pb_http_response) response = {0};
    PB_TRY(pb_registry_ask(registry, &(pb_http_request){.url = url, .accept = accepted_manifests},
                           &response));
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

/* Every answer in an upload says where its next request goes. */
static int follow_location(const pb_http_response *response, char **url)
{
    const char *location = pb_env_get(&response->headers, "location");
    char *next = location ? pb_url_resolve(response->url, location) : NULL;
    if (!next)
        return pb_fail("the registry did not say where the upload goes on");
    free(*url);
    *url = next;
    return 0;
}

int pb_registry_has_blob(pb_registry *registry, const pb_digest *digest)
{
    PB_AUTO_FREE char *url = NULL;
    PB_AUTO(pb_http_response) response = {0};
    PB_TRY(pb_registry_url(registry, &url, "blobs/%s", digest->text));
    PB_TRY(pb_registry_ask(registry, &(pb_http_request){"HEAD", url}, &response));
    return response.status == 200;
}

int pb_registry_offer_blob(pb_registry *registry, const pb_digest *digest, const char *mount_from,
                           char **upload)
{
    int has = digest ? pb_registry_has_blob(registry, digest) : 0;
    if (has)
        return PB_MIN(has, 0);
    PB_AUTO_FREE char *start = NULL;
    PB_AUTO(pb_http_response) response = {0};
    PB_TRY(digest && mount_from
               ? pb_registry_url(registry, &start, "blobs/uploads/?mount=%s&from=%s", digest->text,
                                 mount_from)
               : pb_registry_url(registry, &start, "blobs/uploads/"));
    int result = pb_registry_ask(registry, &(pb_http_request){"POST", start}, &response);
    if (result == 0 && response.status == 202)
        return follow_location(&response, upload);
    if (mount_from)
        return response.status == 201 ? 0 : pb_registry_offer_blob(registry, digest, NULL, upload);
    return result < 0 ? -1 : pb_http_refused(start, &response);
}

typedef struct {
    pb_registry *registry;
    const pb_digest *digest;
    int fd;
    uint64_t size, offset;
    char *url; /* NULL once the registry has the blob */
    pb_http_response response;
} upload_state;

static void upload_state_release(upload_state *upload)
{
    pb_close_descriptor(&upload->fd);
    free(upload->url);
    pb_http_response_release(&upload->response);
}

/* All that is left goes in one request: some registries take no second chunk. */
static int send_rest(upload_state *upload)
{
    pb_http_response *response = &upload->response;
    if (upload->offset < upload->size) {
        PB_AUTO_FREE char *range =
            pb_format("%ju-%ju", (uintmax_t)upload->offset, (uintmax_t)upload->size - 1);
        pb_http_request patch = {"PATCH",
                                 upload->url,
                                 .content_type = "application/octet-stream",
                                 .content_range = range,
                                 .body_fd = upload->fd,
                                 .body_offset = upload->offset,
                                 .body_size = upload->size - upload->offset};
        PB_TRY(pb_registry_send(upload->registry, &patch, response));
        if (response->status / 100 != 2)
            return pb_http_refused(upload->url, response);
        PB_TRY(follow_location(response, &upload->url));
    }
    PB_AUTO_FREE char *url = pb_format("%s%cdigest=%s", upload->url,
                                       strchr(upload->url, '?') ? '&' : '?', upload->digest->text);
    PB_TRY(pb_registry_send(upload->registry, &(pb_http_request){"PUT", url, .is_commit = true},
                            response));
    return response->status / 100 == 2 ? 0 : pb_http_refused(url, response);
}

int pb_registry_stream_blob(pb_registry *registry, pb_http_request *source, const pb_digest *digest)
{
    PB_AUTO(upload_state) upload = {registry, digest, -1};
    PB_TRY(pb_registry_offer_blob(registry, NULL, NULL, &upload.url));
    source->method = "PATCH";
    source->url = upload.url;
    source->content_type = "application/octet-stream";
    bool taken = pb_registry_send(registry, source, &upload.response) == 0 &&
                 upload.response.status / 100 == 2 &&
                 follow_location(&upload.response, &upload.url) == 0;
    if (taken && *digest->text)
        return send_rest(&upload);
    return pb_registry_send(registry, &(pb_http_request){"DELETE", upload.url}, &upload.response);
}

/* Asks how much arrived. Where the registry no longer knows, the upload starts again. */
static int find_offset(upload_state *upload)
{
    pb_http_response *response = &upload->response;
    int result =
        pb_registry_ask(upload->registry, &(pb_http_request){.url = upload->url}, response);
    const char *range = pb_env_get(&response->headers, "range");
    const char *dash = range ? strchr(range, '-') : NULL;
    uint64_t last = dash ? strtoull(dash + 1, NULL, 10) : 0; /* "0-0" also stands for nothing */
    if (result == 0 && response->status == 204 && last && last < upload->size) {
        upload->offset = last + 1;
        return pb_env_get(&response->headers, "location") ? follow_location(response, &upload->url)
                                                          : 0;
    }
    upload->offset = 0;
    free(PB_STEAL(upload->url));
    return pb_registry_offer_blob(upload->registry, upload->digest, NULL, &upload->url);
}

int pb_registry_upload_blob(pb_registry *registry, const char *url, const pb_digest *digest,
                            const pb_store *store)
{
    PB_AUTO_FREE char *path = pb_store_blob_path(store, digest);
    PB_AUTO(upload_state)
    upload = {registry, digest, pb_file_open(path, O_RDONLY), .url = pb_copy(url)};
    PB_TRY(upload.fd);
    upload.size = lseek(upload.fd, 0, SEEK_END);
    uint64_t furthest = 0;
    for (int tries = 0; upload.url && send_rest(&upload) < 0;) {
        upload.response.interrupted |=
            upload.response.status == 416 || upload.response.status == 404;
        if (!pb_http_should_retry(&upload.response, &tries))
            return -1;
        PB_TRY(find_offset(&upload));
        if (upload.offset > furthest) {
            furthest = upload.offset;
            tries = 0;
        }
    }
    return 0;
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
        PB_TRY(pb_registry_ask(registry, &request, &response));
        response.interrupted = strstr(pb_buffer_text(&response.body), "BLOB_UNKNOWN") &&
                               pb_http_refused(url, &response);
    } while (response.interrupted && pb_http_should_retry(&response, &tries));
    return response.status / 100 == 2 ? 0 : pb_http_refused(url, &response);
}
