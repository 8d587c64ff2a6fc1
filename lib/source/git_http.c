/* Carries libgit2's smart protocol over libcurl. libgit2's own client ignores the proxy of a plain
 * HTTP URL, and has neither timeouts nor retries. */
#include "source/git_internal.h"

#include "core/file.h"
#include "core/progress.h"
#include "source/http.h"
#include "source/url.h"

#define REFS_PATH "/info/refs"
#define REFS_QUERY "?service=git-upload-pack"
#define MEDIA_TYPE "application/x-git-upload-pack-"

enum { MOST_LOGINS = 6 };

typedef struct {
    git_smart_subtransport base;
    const pb_git_session *session;
    char *url; /* of the repository, after redirects */
    char *proxy;
    pb_git_login login;
} connection;

/* libgit2 writes a request and then reads, so the first read sends it. */
typedef struct {
    git_smart_subtransport_stream base;
    bool lists_refs;
    pb_buffer request;
    int answer; /* a file without a name */
} exchange;

static int save_answer(void *context, long status, const void *data, size_t size)
{
    pb_progress_advance(size);
    return pb_write_all(((exchange *)context)->answer, data, size, "git's answer");
}

static int send_with_retries(exchange *self, pb_http_response *response)
{
    const connection *link = (connection *)self->base.subtransport;
    PB_AUTO_FREE char *url =
        pb_format("%s%s", link->url, self->lists_refs ? REFS_PATH REFS_QUERY : "/git-upload-pack");
    pb_http_request request = {.url = url,
                               .user = link->login.user,
                               .password = link->login.password,
                               .sink = save_answer,
                               .sink_context = self,
                               .agent = "git/2.0 (primusbuild)", /* some hosts route by it */
                               .proxy = link->proxy,
                               .extra_ca_file = pb_getenv("GIT_SSL_CAINFO")};
    if (!self->lists_refs) {
        request.method = "POST";
        request.accept = MEDIA_TYPE "result";
        request.content_type = MEDIA_TYPE "request";
        request.body = pb_buffer_text(&self->request);
        request.body_size = self->request.size;
    }
    int result, tries = 0;
    do {
        if (ftruncate(self->answer, 0) < 0)
            return pb_fail_errno("cannot write git's answer");
        result = pb_http_send(&request, response);
    } while (pb_http_should_retry(response, &tries));
    return result;
}

/* As in git, only the list of refs may move the repository. A login stays with its host. */
static int follow_redirect(connection *link, const char *final_url)
{
    const char *end = strstr(final_url, REFS_PATH);
    PB_AUTO_FREE char *from = pb_url_authority(link->url);
    PB_AUTO_FREE char *to = pb_url_authority(final_url);
    if (!end || (pb_after(link->url, "https:") && !pb_after(final_url, "https:")))
        return pb_fail("%s sends us to a page of %s that is no repository, or has no TLS; "
                       "it may want a login",
                       from, to);
    if (!pb_equal(from, to))
        pb_git_login_release(&link->login);
    free(link->url);
    link->url = pb_copy_n(final_url, end - final_url);
    return 0;
}

static int send_request(exchange *self)
{
    connection *link = (connection *)self->base.subtransport;
    PB_TRY(self->answer = pb_file_open(link->session->spool_dir, O_TMPFILE | O_RDWR | O_APPEND));
    PB_AUTO(pb_http_response) response = {0};
    for (int logins = 0; !logins || (response.status == 401 && logins < MOST_LOGINS); logins++) {
        if (logins)
            PB_TRY(pb_git_next_login(link->url, &link->login));
        PB_TRY(send_with_retries(self, &response));
        if (self->lists_refs)
            PB_TRY(follow_redirect(link, response.url));
    }
    if (response.status != 200)
        return pb_http_refused(link->url, &response);
    PB_AUTO_FREE char *shown = pb_url_redact(link->url);
    if (!pb_after(pb_env_get(&response.headers, "content-type") ?: "", MEDIA_TYPE))
        return pb_fail("%s does not answer in git's smart protocol; check the URL", shown);
    return lseek(self->answer, 0, SEEK_SET) < 0 ? pb_fail_errno("cannot read git's answer") : 0;
}

static int exchange_read(git_smart_subtransport_stream *stream, char *data, size_t room,
                         size_t *size)
{
    exchange *self = (exchange *)stream;
    ssize_t result = self->answer < 0 ? send_request(self) : 0;
    if (result == 0 && (result = read(self->answer, data, room)) < 0)
        (void)pb_fail_errno("cannot read git's answer");
    if (result < 0)
        return git_error_set_str(GIT_ERROR_CALLBACK, pb_error_message()), -1;
    *size = result;
    return 0;
}

static int exchange_write(git_smart_subtransport_stream *stream, const char *data, size_t size)
{
    pb_buffer_add(&((exchange *)stream)->request, data, size);
    return 0;
}

static void exchange_free(git_smart_subtransport_stream *stream)
{
    exchange *self = (exchange *)stream;
    pb_buffer_release(&self->request);
    pb_close_descriptor(&self->answer);
    free(self);
}

static int exchange_new(git_smart_subtransport_stream **stream, git_smart_subtransport *transport,
                        const char *url, git_smart_service_t service)
{
    connection *link = (connection *)transport;
    if (!link->url)
        link->url = pb_copy_n(url, strlen(url) - pb_ends_with(url, "/"));
    exchange *self = pb_alloc(sizeof *self);
    *self = (exchange){{transport, exchange_read, exchange_write, exchange_free},
                       service == GIT_SERVICE_UPLOADPACK_LS,
                       .answer = -1};
    *stream = &self->base;
    return 0;
}

static int connection_close(git_smart_subtransport *transport)
{
    return 0;
}

static void connection_free(git_smart_subtransport *transport)
{
    connection *self = (connection *)transport;
    pb_git_login_release(&self->login);
    free(self->url);
    free(self->proxy);
    free(self);
}

static int connection_new(git_smart_subtransport **transport, git_transport *owner, void *session)
{
    connection *self = pb_alloc(sizeof *self);
    *self = (connection){{exchange_new, connection_close, connection_free}, session};
    self->proxy = pb_git_user_setting("http.proxy");
    *transport = &self->base;
    return 0;
}

int pb_git_http_transport(git_transport **transport, git_remote *remote, void *session)
{
    return git_transport_smart(transport, remote,
                               &(git_smart_subtransport_definition){connection_new, true, session});
}
