/* A blob goes up as Docker and podman send it, which every registry takes: in one PATCH with no
 * Content-Range, and then a PUT with no body. Chunks are only for resuming, and for a server that
 * bounds a request's size, since registries disagree on every rule for them. */
#include "oci/registry.h"

#include "core/process.h"
#include "core/progress.h"
#include "source/url.h"

/* ECR takes no chunk below 5 MiB, and GHCR none above 4 MiB. */
enum { FIRST_CHUNK = 16 << 20, SMALLEST_CHUNK = 1 << 20, CHUNK_DIVISOR = 4 };

/* Every answer in an upload says where its next request goes. */
static int follow_location(const pb_http_response *response, char **url)
{
    const char *location = pb_env_get(&response->headers, "location");
    char *next = location ? pb_url_resolve(response->url, location) : NULL;
    if (!next)
        return pb_fail("the registry's answer has no Location at which to continue the upload");
    free(*url);
    *url = next;
    return 0;
}

int pb_registry_begin_upload(pb_registry *registry, const pb_digest *digest, const char *mount_from,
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
    int result =
        pb_registry_send_with_retries(registry, &(pb_http_request){"POST", start}, &response);
    if (result == 0 && response.status == 202)
        return follow_location(&response, upload);
    if (mount_from)
        return response.status == 201 ? 0
                                      : pb_registry_begin_upload(registry, digest, NULL, upload);
    return result < 0 ? -1 : pb_http_refused(start, &response);
}

typedef struct {
    pb_registry *registry;
    const pb_digest *digest;
    int fd;
    uint64_t size, offset;
    uint64_t chunk; /* 0 for all that is left */
    bool has_resumed, cannot_resume;
    char *url; /* NULL once the registry has the blob */
    pb_http_response response;
} upload_state;

static void upload_state_release(upload_state *upload)
{
    pb_close_descriptor(&upload->fd);
    free(upload->url);
    pb_http_response_release(&upload->response);
}

/* ECR's Range header lags behind what it has stored, so the offset is counted here. */
static int send_chunks(upload_state *upload)
{
    pb_http_response *response = &upload->response;
    for (uint64_t at = upload->offset, size; at < upload->size; at += size) {
        size = PB_MIN(upload->size - at, upload->chunk ?: UINT64_MAX);
        PB_AUTO_FREE char *range = pb_format("%ju-%ju", (uintmax_t)at, (uintmax_t)(at + size - 1));
        pb_http_request patch = {"PATCH",
                                 upload->url,
                                 .content_type = "application/octet-stream",
                                 .content_range = size < upload->size ? range : NULL,
                                 .body_fd = upload->fd,
                                 .body_offset = at,
                                 .body_size = size};
        PB_TRY(pb_registry_send(upload->registry, &patch, response));
        if (response->status / 100 != 2)
            return pb_http_refused(upload->url, response);
        PB_TRY(follow_location(response, &upload->url));
    }
    return 0;
}

/* A gateway may time out on a slow commit while the registry behind it goes on. The wait grows with
 * the time that the gateway took, so a quick failure costs nothing. */
static bool wait_for_blob(const upload_state *upload, double waited)
{
    enum { WAIT_FACTOR = 10, LONGEST_PAUSE_SECONDS = 5 };
    double seconds = PB_MIN(WAIT_FACTOR * waited, pb_http_storing_seconds(upload->size));
    double pause = PB_MIN(waited / 2, LONGEST_PAUSE_SECONDS), end = pb_now() + seconds;
    pb_progress_action("waiting for the registry to store a layer", 0);
    pb_error *cause = pb_error_take();
    int has;
    while (!(has = pb_registry_has_blob(upload->registry, upload->digest)) && pb_now() < end)
        usleep((useconds_t)(pause * 1e6));
    pb_error_raise(cause);
    return has > 0;
}

static int commit(upload_state *upload)
{
    pb_http_response *response = &upload->response;
    PB_AUTO_FREE char *url = pb_format("%s%cdigest=%s", upload->url,
                                       strchr(upload->url, '?') ? '&' : '?', upload->digest->text);
    pb_http_request put = {"PUT", url, .is_commit = true, .commit_size = upload->size};
    double began = pb_now();
    if (pb_registry_send(upload->registry, &put, response) == 0) {
        if (response->status / 100 == 2)
            return 0;
        pb_http_refused(url, response);
    }
    bool may_go_on = response->interrupted || response->status > 501;
    return may_go_on && wait_for_blob(upload, pb_now() - began) ? (pb_error_clear(), 0) : -1;
}

int pb_registry_stream_blob(pb_registry *registry, pb_http_request *source, const pb_digest *digest)
{
    PB_AUTO(upload_state) upload = {registry, digest, -1};
    PB_TRY(pb_registry_begin_upload(registry, NULL, NULL, &upload.url));
    source->method = "PATCH";
    source->url = upload.url;
    source->content_type = "application/octet-stream";
    bool taken = pb_registry_send(registry, source, &upload.response) == 0 &&
                 upload.response.status / 100 == 2 &&
                 follow_location(&upload.response, &upload.url) == 0;
    upload.size = upload.response.sent;
    if (taken && *digest->text)
        return commit(&upload);
    return pb_registry_send(registry, &(pb_http_request){"DELETE", upload.url}, &upload.response);
}

static int start_again(upload_state *upload)
{
    upload->offset = 0;
    upload->has_resumed = false;
    free(PB_STEAL(upload->url));
    return pb_registry_begin_upload(upload->registry, upload->digest, NULL, &upload->url);
}

/* Asks how much arrived. Where the registry no longer knows, the upload starts again. */
static int resume(upload_state *upload)
{
    pb_http_response *response = &upload->response;
    if (upload->cannot_resume)
        return start_again(upload);
    int result = pb_registry_send_with_retries(upload->registry,
                                               &(pb_http_request){.url = upload->url}, response);
    const char *range = pb_env_get(&response->headers, "range");
    const char *dash = range ? strchr(range, '-') : NULL;
    uint64_t last = dash ? strtoull(dash + 1, NULL, 10) : 0; /* "0-0" also stands for nothing */
    if (result < 0 || response->status != 204 || !last || last >= upload->size)
        return start_again(upload);
    upload->offset = last + 1;
    upload->has_resumed = true;
    return pb_env_get(&response->headers, "location") ? follow_location(response, &upload->url) : 0;
}

/* If another way of sending may avoid the server's refusal, switches to it and returns true. */
static bool switch_strategy(upload_state *upload)
{
    long status = upload->response.status;
    /* Google takes no second chunk, and ECR reports an offset that is out of date. */
    if (upload->has_resumed && (status == 400 || status == 405 || status == 416)) {
        upload->cannot_resume = true;
        return true;
    }
    if (status != 413 && (status != 416 || !upload->chunk))
        return false;
    uint64_t refused = PB_MIN(upload->size, upload->chunk ?: UINT64_MAX), chunk = FIRST_CHUNK;
    while (chunk >= refused && chunk >= SMALLEST_CHUNK)
        chunk /= CHUNK_DIVISOR;
    if (chunk < SMALLEST_CHUNK)
        return false;
    upload->chunk = chunk;
    pb_note("the registry takes no request of %s; sending chunks of %s",
            pb_human_size(refused).text, pb_human_size(chunk).text);
    return true;
}

int pb_registry_upload_blob(pb_registry *registry, const char *url, const pb_digest *digest,
                            const pb_store *store)
{
    PB_AUTO_FREE char *path = pb_store_blob_path(store, digest);
    PB_AUTO(upload_state)
    upload = {registry, digest, pb_file_open(path, O_RDONLY), .url = pb_copy(url)};
    PB_TRY(upload.fd);
    upload.size = lseek(upload.fd, 0, SEEK_END);
    pb_http_response *response = &upload.response;
    uint64_t furthest = 0;
    for (int tries = 0; upload.url && (send_chunks(&upload) < 0 || commit(&upload) < 0);) {
        if (switch_strategy(&upload)) {
            pb_error_clear();
            PB_TRY(start_again(&upload));
            continue;
        }
        if (response->status == 413)
            return pb_hint("the layer has %s; --max-layer-size splits those that a build makes",
                           pb_human_size(upload.size).text);
        response->interrupted |= response->status == 416 || response->status == 404;
        if (!pb_http_should_retry(response, &tries))
            return -1;
        PB_TRY(resume(&upload));
        if (upload.offset > furthest) {
            furthest = upload.offset;
            tries = 0;
        }
    }
    return 0;
}
