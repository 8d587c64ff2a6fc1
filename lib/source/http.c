#include "source/http.h"

#include "core/file.h"
#include "core/progress.h"
#include "source/url.h"

#include "core/process.h"
#include <ctype.h>
#include <curl/curl.h>
#include <pthread.h>

enum { MOST_TRIES = 5, LONGEST_WAIT_SECONDS = 120, STALL_SECONDS = 120, BODY_LIMIT = 64 << 20 };

/* While it stores a blob, a server may be silent this many times longer, plus once per GiB. */
enum { LARGE_BODY = 32 << 20, STORING_FACTOR = 5 };

typedef struct curl_slist curl_slist;
PB_DEFINE_CLEANUP(curl_slist, curl_slist_free_all)

/* libcurl cannot share connections between threads, so idle handles are passed around whole. */
static pthread_mutex_t idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static PB_LIST(CURL *) idle_handles;

static CURL *take_handle(void)
{
    pthread_mutex_lock(&idle_mutex);
    CURL *curl = idle_handles.count ? idle_handles.items[--idle_handles.count] : curl_easy_init();
    pthread_mutex_unlock(&idle_mutex);
    return curl;
}

static void return_handle(CURL *curl)
{
    curl_easy_reset(curl);
    pthread_mutex_lock(&idle_mutex);
    PB_PUSH(idle_handles, curl);
    pthread_mutex_unlock(&idle_mutex);
}

typedef struct {
    CURL *curl;
    const pb_http_request *request;
    pb_http_response *response;
    uint64_t sent;
    bool is_all_sent;
    bool failed; /* a callback has set the error */
    bool has_stalled;
    curl_off_t moved, seen; /* `moved` follows `seen` in steps of 4 KiB */
    double moved_at, seen_at;
} exchange;

static size_t receive_header(char *line, size_t one, size_t size, void *context)
{
    pb_http_response *response = ((exchange *)context)->response;
    PB_AUTO_FREE char *name = pb_copy_n(line, size);
    char *colon = strchr(name, ':');
    if (pb_after(name, "HTTP/")) {
        pb_strings_release(&response->headers);
    } else if (colon) {
        *colon = '\0';
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        pb_strings_addf(&response->headers, "%s=%s", name, pb_trim(colon + 1));
    }
    return size;
}

static size_t receive_body(char *data, size_t one, size_t size, void *context)
{
    exchange *state = context;
    long status = 0;
    curl_easy_getinfo(state->curl, CURLINFO_RESPONSE_CODE, &status);
    if (state->request->sink && status < 300)
        state->failed = state->request->sink(state->request->sink_context, status, data, size) < 0;
    else if (state->response->body.size + size > BODY_LIMIT)
        state->failed = pb_fail("the server's answer is larger than the limit of 64 MiB");
    else
        pb_buffer_add(&state->response->body, data, size);
    return state->failed ? 0 : size;
}

static size_t send_body(char *data, size_t one, size_t room, void *context)
{
    exchange *state = context;
    const pb_http_request *request = state->request;
    if (request->source) {
        ssize_t given = request->source(request->source_context, data, room);
        state->sent += PB_MAX(given, 0);
        state->is_all_sent = given == 0;
        return given < 0 ? CURL_READFUNC_ABORT : (size_t)given;
    }
    ssize_t size = (ssize_t)PB_MIN(room, request->body_size - state->sent);
    if (request->body)
        memcpy(data, request->body + state->sent, size);
    else if (size)
        size = pread(request->body_fd, data, size, (off_t)(request->body_offset + state->sent));
    if (size < 0) {
        state->failed = pb_fail_errno("cannot read what is to be uploaded");
        return CURL_READFUNC_ABORT;
    }
    state->sent += size;
    state->is_all_sent = state->sent == request->body_size;
    if (!request->body)
        pb_progress_advance(size);
    return size;
}

static int rewind_body(void *context, curl_off_t offset, int origin)
{
    exchange *state = context;
    state->sent = offset;
    state->is_all_sent = false;
    return state->request->source ? CURL_SEEKFUNC_CANTSEEK : CURL_SEEKFUNC_OK;
}

static double stall_seconds(void)
{
    double given = strtod(pb_getenv("PRIMUSBUILD_STALL_SECONDS") ?: "", NULL);
    return given > 0 ? given : STALL_SECONDS;
}

double pb_http_storing_seconds(uint64_t size)
{
    return stall_seconds() * (STORING_FACTOR + (double)size / (1 << 30));
}

static int detect_stall(void *context, curl_off_t unused, curl_off_t received,
                        curl_off_t unused_too, curl_off_t sent)
{
    exchange *state = context;
    const pb_http_request *request = state->request;
    double now = pb_now();
    if (received + sent != state->seen || !state->seen_at) {
        state->seen_at = now;
        state->seen = received + sent;
    }
    /* For an optional server, a trickle of bytes counts as a stall. */
    if (labs(received + sent - state->moved) >= 4096 || !state->moved_at) {
        state->moved_at = now;
        state->moved = received + sent;
    }
    /* No socket buffer holds this much, so the server has read the body and is storing it. */
    bool is_storing = request->is_commit || (sent >= LARGE_BODY && state->is_all_sent);
    if (!is_storing && !pb_wait_budget_allows_stall(request->wait_budget, now - state->moved_at))
        state->failed = pb_wait_budget_failure();
    state->has_stalled =
        now - state->seen_at >
        (is_storing ? pb_http_storing_seconds(request->commit_size + sent) : stall_seconds());
    return state->failed || state->has_stalled;
}

const char *pb_ca_bundle(void)
{
    return pb_getenv("SSL_CERT_FILE") ?: curl_version_info(CURLVERSION_NOW)->cainfo;
}

static void add_header(curl_slist **headers, const char *name, const char *value)
{
    PB_AUTO_FREE char *line = value ? pb_format("%s%s", name, value) : NULL;
    if (line && !strpbrk(line, "\r\n"))
        *headers = curl_slist_append(*headers, line);
}

static int set_trust(CURL *curl, const pb_http_request *request)
{
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, request->skip_tls_check ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, request->skip_tls_check ? 0L : 2L);
    curl_easy_setopt(curl, CURLOPT_CAINFO, pb_ca_bundle());
    if (!request->extra_ca_file)
        return 0;
    PB_AUTO(pb_buffer) bundle = {0};
    PB_TRY(pb_file_read(request->extra_ca_file, BODY_LIMIT, &bundle));
    pb_buffer_printf(&bundle, "\n");
    if (pb_ca_bundle())
        PB_TRY(pb_file_read(pb_ca_bundle(), BODY_LIMIT, &bundle));
    struct curl_blob blob = {bundle.data, bundle.size, CURL_BLOB_COPY};
    curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
    return 0;
}

static void set_transfer(exchange *state)
{
    CURL *curl = state->curl;
    const pb_http_request *request = state->request;
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, request->agent ?: "primusbuild");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
    /* A NAT gateway forgets a connection that is silent during a long commit. */
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, 512L << 10);
    curl_easy_setopt(curl, CURLOPT_PROXY, request->proxy);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, request->skip_proxy ? "*" : NULL);
    curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password);
    curl_easy_setopt(curl, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, state);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, state);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, detect_stall);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, state);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (pb_equal(request->method, "HEAD")) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    } else if (request->method) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE,
                         request->source ? (curl_off_t)-1 : (curl_off_t)request->body_size);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, send_body);
        curl_easy_setopt(curl, CURLOPT_READDATA, state);
        curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_body);
        curl_easy_setopt(curl, CURLOPT_SEEKDATA, state);
    }
}

static int transport_failure(CURLcode code, const char *detail, const exchange *state)
{
    state->response->not_tls = code == CURLE_SSL_CONNECT_ERROR;
    state->response->interrupted = code == CURLE_COULDNT_CONNECT || code == CURLE_PARTIAL_FILE ||
                                   code == CURLE_GOT_NOTHING || code == CURLE_OPERATION_TIMEDOUT ||
                                   code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
                                   code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
    PB_AUTO_FREE char *url = pb_url_redact(state->request->url);
    (void)pb_fail("%.*s: %s", (int)strcspn(url, "?"), url,
                  *detail ? detail : curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return pb_hint("to trust a private CA, set SSL_CERT_FILE to a file that holds it");
    return -1;
}

int pb_http_send(const pb_http_request *request, pb_http_response *response)
{
    pb_http_response_release(response);
    response->wait_budget = request->wait_budget;
    if (pb_wait_budget_is_spent(request->wait_budget) && !request->is_commit)
        return pb_wait_budget_failure();
    PB_OWNED(curl_slist) *headers = NULL;
    add_header(&headers, "Accept: ", request->accept);
    add_header(&headers, "Content-Type: ", request->content_type);
    add_header(&headers, "Content-Range: ", request->content_range);
    add_header(&headers, "Authorization: Bearer ", request->bearer);
    for (size_t i = 0; request->headers && i < request->headers->count; i++)
        add_header(&headers, "", request->headers->items[i]);
    /* Only a large body is worth a round trip to learn that the token has expired. */
    add_header(&headers, "Expect:", request->body_size < (1 << 20) && !request->source ? "" : NULL);
    PB_AUTO_FREE char *range = pb_format("%ju-", (uintmax_t)request->range_from);
    char detail[CURL_ERROR_SIZE] = "";
    exchange state = {take_handle(), request, response};
    set_transfer(&state);
    curl_easy_setopt(state.curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(state.curl, CURLOPT_RANGE, request->range_from ? range : NULL);
    curl_easy_setopt(state.curl, CURLOPT_ERRORBUFFER, detail);
    state.failed = set_trust(state.curl, request) < 0;
    CURLcode code = state.failed ? CURLE_OK : curl_easy_perform(state.curl);
    const char *url = NULL;
    curl_easy_getinfo(state.curl, CURLINFO_RESPONSE_CODE, &response->status);
    curl_easy_getinfo(state.curl, CURLINFO_EFFECTIVE_URL, &url);
    response->url = pb_copy(url ?: request->url);
    response->sent = state.sent;
    return_handle(state.curl);
    if (state.failed)
        return -1;
    if (state.has_stalled) {
        code = CURLE_OPERATION_TIMEDOUT;
        snprintf(detail, sizeof detail, "the server was silent for %.0f s",
                 pb_now() - state.seen_at);
    }
    if (code == CURLE_OPERATION_TIMEDOUT)
        pb_wait_budget_allows_stall(request->wait_budget, STALL_SECONDS);
    /* A server may refuse an upload and hang up before it is all sent. */
    if (code != CURLE_OK && response->status < 400)
        return transport_failure(code, detail, &state);
    if (pb_after(request->url, "file:"))
        response->status = request->range_from ? 206 : 200;
    return 0;
}

void pb_http_response_release(pb_http_response *response)
{
    pb_buffer_release(&response->body);
    pb_strings_release(&response->headers);
    free(response->url);
    *response = (pb_http_response){0};
}

bool pb_http_should_retry(const pb_http_response *response, int *tries)
{
    long status = response->status;
    bool busy = status == 408 || status == 429 || (status >= 500 && status != 501);
    if ((!response->interrupted && !busy) || ++*tries >= MOST_TRIES)
        return false;
    double seconds = 0.125 * (1 << *tries);
    const char *asked = pb_env_get(&response->headers, "retry-after");
    if (asked)
        seconds = PB_MAX(seconds, pb_only(asked, PB_DIGITS)
                                      ? strtod(asked, NULL)
                                      : (double)(curl_getdate(asked, NULL) - time(NULL)));
    seconds = PB_MIN(seconds, LONGEST_WAIT_SECONDS);
    if (!pb_wait_budget_allows_retry(response->wait_budget, seconds))
        return false;
    if (response->interrupted)
        pb_note("%s; trying again in %.1f s", pb_error_message(), seconds);
    else
        pb_note("the server answered %ld; trying again in %.1f s", status, seconds);
    usleep((useconds_t)(seconds * 1e6));
    return true;
}

int pb_http_refused(const char *url, const pb_http_response *response)
{
    PB_AUTO_FREE char *shown = pb_url_redact(url);
    const char *body = pb_buffer_text(&response->body);
    PB_AUTO_FREE char *said = pb_copy_n(body, *body == '<' ? 0 : PB_MIN(strlen(body), 300));
    for (char *c = said; *c; c++)
        *c = isprint((unsigned char)*c) ? *c : ' ';
    return pb_fail("%.*s: the server answered %ld%s%s", (int)strcspn(shown, "?"), shown,
                   response->status, *said ? ": " : "", pb_trim(said));
}
