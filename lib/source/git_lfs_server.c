/* Finds a repository's LFS server as git-lfs does, and speaks its batch API. */
#include "source/git_lfs.h"

#include "core/process.h"
#include "core/progress.h"
#include "source/url.h"

#define MEDIA_TYPE "application/vnd.git-lfs+json"

bool pb_lfs_is_http(const char *url)
{
    return pb_after(url, "http://") || pb_after(url, "https://");
}

pb_strings pb_lfs_headers(const json_t *action)
{
    pb_strings headers = {0};
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(action, "header"), name, value)
        pb_strings_addf(&headers, "%s: %s", name, json_string_value(value) ?: "");
    return headers;
}

static char *usual_endpoint(const char *url)
{
    PB_AUTO_FREE char *base = pb_copy_n(url, strlen(url) - pb_ends_with(url, "/"));
    return pb_format("%s%s/info/lfs", base, pb_ends_with(base, ".git") ? "" : ".git");
}

/* Over ssh, the server hands out a URL and a token. One that cannot is tried over HTTPS. */
static int ask_over_ssh(pb_lfs_server *server, const char *url)
{
    const char *full = strstr(url, "://"), *start = full ? full + 3 : url;
    PB_AUTO_FREE char *host = pb_copy_n(start, strcspn(start, full ? "/" : ":"));
    const char *path = start + strlen(host) + (!full && start[strlen(host)]);
    PB_AUTO_FREE char *quoted = pb_shell_quote(path + (pb_after(path, "/~") != NULL));
    PB_AUTO(pb_strings) argv = pb_split("ssh -oBatchMode=yes", " ");
    /* In our user namespace ssh would look in root's home, and log in as root. */
    const char *home = getenv("HOME") ?: "";
    pb_strings_addf(&argv, "-oUserKnownHostsFile=\"%s/.ssh/known_hosts\"", home);
    pb_strings_extend(&argv, PB_ARGV("-F", "none"));
    PB_AUTO(pb_strings) keys = pb_git_ssh_keys();
    PB_EACH (key, keys)
        pb_strings_extend(&argv, PB_ARGV("-i", *key));
    PB_AUTO_FREE char *destination =
        pb_format("ssh://%s%s%s", strchr(host, '@') ? "" : pb_git_ssh_user(),
                  strchr(host, '@') ? "" : "@", host);
    pb_strings_extend(&argv,
                      PB_ARGV("--", destination, "git-lfs-authenticate", quoted, "download"));
    PB_AUTO(pb_buffer) output = {0};
    PB_AUTO(pb_buffer) errors = {0};
    int status = pb_process_run(
        &(pb_command){(const char *const *)argv.items, .output = &output, .errors = &errors});
    if (status < 0)
        return pb_hint("Git LFS over ssh needs OpenSSH's client; install it, or use an https URL");
    PB_AUTO_JSON json_t *grant = status ? NULL : pb_json_parse(&output, "git-lfs-authenticate");
    const char *given = pb_json_text(grant, "href");
    const char *name = strchr(host, '@') ? strrchr(host, '@') + 1 : host;
    PB_AUTO_FREE char *secure =
        pb_format("https://%.*s/%s", (int)strcspn(name, ":"), name, path + (*path == '/'));
    if (!given)
        pb_note("git-lfs-authenticate has failed on %s, so HTTPS is tried: %s", name,
                pb_trim(errors.data));
    server->url = given ? pb_copy(given) : usual_endpoint(secure);
    server->headers = pb_lfs_headers(grant);
    return 0;
}

int pb_lfs_server_find(pb_lfs_server *server, const pb_git_module *module, const char *remote)
{
    PB_AUTO_JSON json_t *settings = json_object();
    PB_TRY(pb_git_module_settings(module, ".lfsconfig", settings));
    PB_AUTO_FREE char *users = pb_git_user_setting("lfs.url");
    const char *named = users ?: pb_json_text(settings, "lfs.url") ?: pb_json_text(settings, "remote.origin.lfsurl");
    if (!named && !remote)
        return pb_fail("the repository has only its pointer, and no origin to ask"),
               pb_hint("run `git lfs fetch` there");
    PB_OWNED(git_remote) *rewritten = NULL; /* by the user's insteadOf */
    if (git_remote_create_anonymous(&rewritten, module->repository, named ?: remote) < 0)
        return pb_git_failure(named ?: remote);
    const char *url = git_remote_url(rewritten);
    server->proxy = pb_git_user_setting("http.proxy");
    if (pb_lfs_is_http(url))
        server->url =
            named ? pb_copy_n(url, strlen(url) - pb_ends_with(url, "/")) : usual_endpoint(url);
    else if (!pb_git_is_local(url) && !pb_after(url, "git://"))
        PB_TRY(ask_over_ssh(server, url));
    if (!server->url || !pb_lfs_is_http(server->url))
        return pb_fail("%s has no LFS server; give the source an https or ssh URL", url);
    return 0;
}

void pb_lfs_server_release(pb_lfs_server *server)
{
    free(server->url);
    free(server->proxy);
    pb_strings_release(&server->headers);
    pb_git_login_release(&server->login);
}

static bool has_same_origin(const char *a, const char *b)
{
    PB_AUTO_FREE char *first = pb_url_authority(a);
    PB_AUTO_FREE char *second = pb_url_authority(b);
    return pb_equal(first, second) && !pb_after(a, "https:") == !pb_after(b, "https:");
}

int pb_lfs_send(pb_lfs_server *server, pb_http_request *request, const pb_strings *headers,
                pb_http_response *response)
{
    bool may_log_in = has_same_origin(request->url, server->url);
    PB_EACH (header, *headers)
        may_log_in &= strncasecmp(*header, "Authorization:", strlen("Authorization:")) != 0;
    PB_AUTO_FREE char *with_login =
        may_log_in ? pb_url_with_login(request->url, server->url) : NULL;
    pb_http_request sent = *request;
    sent.url = with_login ?: request->url;
    sent.headers = headers;
    sent.proxy = server->proxy;
    sent.extra_ca_file = pb_getenv("GIT_SSL_CAINFO");
    for (;;) {
        sent.user = may_log_in ? server->login.user : NULL;
        sent.password = may_log_in ? server->login.password : NULL;
        PB_TRY(pb_http_send(&sent, response));
        if (response->status != 401 || !may_log_in)
            return 0;
        PB_TRY(pb_git_next_login(server->url, &server->login));
    }
}

json_t *pb_lfs_request_batch(pb_lfs_server *server, json_t *objects)
{
    PB_AUTO_JSON json_t *question = json_pack("{s:s, s:[s], s:O}", "operation", "download",
                                              "transfers", "basic", "objects", objects);
    PB_AUTO_FREE char *body = pb_json_compact(question);
    PB_AUTO_FREE char *url = pb_format("%s/objects/batch", server->url);
    pb_http_request request = {"POST",     url,          MEDIA_TYPE,
                               MEDIA_TYPE, .body = body, .body_size = strlen(body)};
    PB_AUTO(pb_http_response) response = {0};
    int result, tries = 0;
    do
        result = pb_lfs_send(server, &request, &server->headers, &response);
    while (pb_http_should_retry(&response, &tries));
    if (result < 0 || (response.status != 200 && pb_http_refused(url, &response) < 0))
        return NULL;
    return pb_json_parse(&response.body, "the server's answer");
}
