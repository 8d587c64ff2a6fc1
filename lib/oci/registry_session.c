#include "oci/registry_session.h"

#include "core/file.h"
#include "core/json.h"
#include "core/process.h"
#include "oci/registries_conf.h"
#include "source/url.h"

#include <pthread.h>

struct pb_registry {
    const pb_location *location;
    pb_registry_access access;
    const char *authority;
    char *ca_file;

    pthread_mutex_t mutex;
    const char *scheme;
    bool is_insecure; /* by --tls-verify, or by registries.conf */
    char *challenge;  /* the last WWW-Authenticate */
    pb_credentials credentials;
    char *token;
    double token_deadline;
};

static bool is_loopback(const char *authority)
{
    PB_AUTO_FREE char *name = pb_copy_n(authority, strcspn(authority, ":"));
    return pb_equal(name, "localhost") || pb_after(authority, "[::1]") ||
           (pb_after(name, "127.") && pb_only(name, PB_DIGITS "."));
}

pb_registry *pb_registry_new(const pb_location *location, pb_registry_access access)
{
    pb_registry *self = pb_alloc(sizeof *self);
    self->location = location;
    self->access = access;
    self->authority =
        pb_equal(location->host, "docker.io") ? "registry-1.docker.io" : location->host;
    pthread_mutex_init(&self->mutex, NULL);
    PB_AUTO_FREE char *own = pb_format("%s/.config/containers", getenv("HOME") ?: "");
    const char *folders[] = {own, "/etc/containers", "/etc/docker"};
    for (size_t i = 0; i < PB_COUNT(folders) && !self->ca_file; i++) {
        PB_AUTO_FREE char *path = pb_format("%s/certs.d/%s/ca.crt", folders[i], location->host);
        self->ca_file = pb_file_exists(path) ? PB_STEAL(path) : NULL;
    }
    return self;
}

void pb_registry_free(pb_registry *self)
{
    pb_credentials_release(&self->credentials);
    free(self->ca_file);
    free(self->challenge);
    free(self->token);
    free(self);
}

static int send_plain(const pb_registry *self, pb_http_request request, pb_http_response *response)
{
    PB_AUTO_FREE char *authority = pb_url_authority(request.url);
    request.skip_tls_check = self->is_insecure;
    request.skip_proxy = is_loopback(authority);
    request.wait_budget = self->access.wait_budget;
    request.extra_ca_file = self->ca_file;
    if (!pb_after(request.url, "https://") &&
        (!pb_after(request.url, "http://") || !(request.skip_proxy || request.skip_tls_check)))
        return pb_fail("%s sends us to %s without TLS; allow that with --tls-verify=false",
                       self->location->host, authority);
    return pb_http_send(&request, response);
}

static int ping(const pb_registry *self, const char *scheme, pb_http_response *response)
{
    PB_AUTO_FREE char *url = pb_format("%s://%s/v2/", scheme, self->authority);
    return send_plain(self, (pb_http_request){.url = url}, response);
}

static int find_scheme(pb_registry *self)
{
    PB_AUTO(pb_http_response) response = {0};
    /* A TLS server answers plain HTTP with 400, or hangs up. */
    if (is_loopback(self->authority) && ping(self, "http", &response) == 0 &&
        response.status != 400) {
        self->scheme = "http";
        return 0;
    }
    int result, tries = 0;
    do
        result = ping(self, "https", &response);
    while (result < 0 && pb_http_should_retry(&response, &tries));
    bool may_be_plain = self->is_insecure || is_loopback(self->authority);
    if (result < 0 && !response.not_tls)
        return -1;
    if (result < 0 && !may_be_plain)
        return pb_hint("a registry that is not on loopback needs TLS, or --tls-verify=false");
    self->scheme = result < 0 ? "http" : "https";
    return 0;
}

/* A base, a cache and an output often share a registry, and each ping costs a round trip. */
static int find_scheme_cached(pb_registry *self)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pb_strings known;
    PB_AUTO_FREE char *key = pb_format("%s %d", self->authority, self->is_insecure);
    pthread_mutex_lock(&mutex);
    const char *found = pb_env_get(&known, key);
    self->scheme = !found ? NULL : pb_equal(found, "http") ? "http" : "https";
    pthread_mutex_unlock(&mutex);
    if (self->scheme)
        return 0;
    PB_TRY(find_scheme(self));
    pthread_mutex_lock(&mutex);
    pb_env_set(&known, key, self->scheme);
    pthread_mutex_unlock(&mutex);
    return 0;
}

static int connect_once(pb_registry *self)
{
    pb_registry_rule rule;
    PB_TRY(pb_registries_conf_find(self->location, &rule));
    if (rule.is_blocked)
        return pb_registry_rule_refuse(&rule);
    self->is_insecure = self->access.skip_tls_check || rule.is_insecure;
    return find_scheme_cached(self);
}

int pb_registry_url(pb_registry *self, char **url, const char *format, ...)
{
    pthread_mutex_lock(&self->mutex);
    int result = self->scheme ? 0 : connect_once(self);
    pthread_mutex_unlock(&self->mutex);
    PB_TRY(result);
    PB_FORMAT_ARGUMENTS(path, format);
    *url = pb_format("%s://%s/v2/%s/%s", self->scheme, self->authority, self->location->repository,
                     path);
    return 0;
}

pb_registry_access pb_registry_access_of(const pb_registry *self)
{
    return self->access;
}

pb_registry_trust pb_registry_trust_of(const pb_registry *self)
{
    return (pb_registry_trust){self->ca_file, self->is_insecure, pb_equal(self->scheme, "http")};
}

/* A quoted value may hold commas. */
static char *challenge_parameter(const char *challenge, const char *name)
{
    for (const char *at = strchrnul(challenge, ' '); *(at += strspn(at, " ,"));) {
        size_t length = strcspn(at, "=");
        bool wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
        at += length + (at[length] == '=');
        bool quoted = *at == '"';
        at += quoted;
        length = strcspn(at, quoted ? "\"" : ",");
        if (wanted)
            return pb_copy_n(at, length);
        at += length + (at[length] != '\0');
    }
    return NULL;
}

static void add_parameter(pb_buffer *query, const char *name, const char *value)
{
    PB_AUTO_FREE char *escaped = value ? pb_url_escape(value) : NULL;
    if (escaped)
        pb_buffer_printf(query, "%s%s=%s", query->size ? "&" : "", name, escaped);
}

static char *token_query(const pb_registry *self)
{
    PB_AUTO_FREE char *service = challenge_parameter(self->challenge, "service");
    PB_AUTO(pb_strings) scopes = {0};
    pb_strings_addf(&scopes, "repository:%s:%s", self->location->repository,
                    self->access.push ? "pull,push" : "pull");
    if (self->access.mount_from)
        pb_strings_addf(&scopes, "repository:%s:pull", self->access.mount_from);
    pb_buffer query = {0};
    add_parameter(&query, "service", service);
    if (!self->credentials.identity_token) {
        PB_EACH (scope, scopes)
            add_parameter(&query, "scope", *scope);
        return query.data;
    }
    PB_AUTO_FREE char *all = pb_strings_join(&scopes, " ");
    add_parameter(&query, "scope", all);
    add_parameter(&query, "grant_type", "refresh_token");
    add_parameter(&query, "client_id", "primusbuild");
    add_parameter(&query, "refresh_token", self->credentials.identity_token);
    return query.data;
}

static int refuse_login(const pb_registry *self, const char *url, const pb_http_response *response)
{
    const pb_credentials *credentials = &self->credentials;
    pb_http_refused(url, response);
    if (credentials->source)
        return pb_hint("the credentials for %s were refused, or may not %s %s; log in again\n"
                       "they came from %s",
                       self->location->host, self->access.push ? "push to" : "pull",
                       self->location->repository, credentials->source);
    return pb_hint("no credentials for %s were found; log in with docker login or podman login, "
                   "or set DOCKER_CONFIG",
                   self->location->host);
}

static int fetch_token(pb_registry *self)
{
    PB_AUTO_FREE char *realm = challenge_parameter(self->challenge, "realm");
    if (!realm)
        return pb_fail("%s asks for a token, but does not say where from", self->location->host);
    PB_AUTO_FREE char *query = token_query(self);
    PB_AUTO_FREE char *url = pb_format("%s%c%s", realm, strchr(realm, '?') ? '&' : '?', query);
    pb_http_request request = {
        .url = url, .user = self->credentials.user, .password = self->credentials.password};
    if (self->credentials.identity_token)
        request =
            (pb_http_request){"POST", realm, .content_type = "application/x-www-form-urlencoded",
                              .body = query, .body_size = strlen(query)};
    PB_AUTO(pb_http_response) response = {0};
    int result, tries = 0;
    do
        result = send_plain(self, request, &response);
    while (pb_http_should_retry(&response, &tries));
    PB_TRY(result);
    if (response.status != 200)
        return refuse_login(self, realm, &response);
    PB_AUTO_JSON json_t *answer = pb_json_parse(&response.body, realm);
    const char *token = pb_json_text(answer, "token");
    if (!token || !*token)
        token = pb_json_text(answer, "access_token");
    if (!token)
        return pb_fail("%s gave no token", realm);
    free(self->token);
    self->token = pb_copy(token);
    double lifetime = json_number_value(json_object_get(answer, "expires_in"));
    self->token_deadline = pb_now() + 0.9 * (lifetime > 0 ? lifetime : 60);
    return 0;
}

/* Brings the login up to date, after `challenge` if the last request met one, and copies it. */
static int log_in(pb_registry *self, const char *challenge, pb_credentials *basic, char **token)
{
    if (challenge) {
        free(self->challenge);
        self->challenge = pb_copy(challenge);
        /* Helpers hand out passwords that expire, so they are asked again. */
        pb_credentials_release(&self->credentials);
        PB_TRY(pb_credentials_find(self->location, &self->credentials));
    }
    if (self->credentials.registry_token) {
        *token = pb_copy(self->credentials.registry_token);
    } else if (self->challenge && strncasecmp(self->challenge, "bearer", strlen("bearer")) == 0) {
        if (challenge || pb_now() > self->token_deadline)
            PB_TRY(fetch_token(self));
        *token = pb_copy(self->token);
    } else if (self->credentials.user) {
        *basic =
            (pb_credentials){pb_copy(self->credentials.user), pb_copy(self->credentials.password)};
    }
    return 0;
}

static bool is_own(const pb_registry *self, const char *url)
{
    PB_AUTO_FREE char *authority = pb_url_authority(url);
    const char *port = pb_after(authority, self->authority);
    return port && (!*port || pb_equal(port, pb_after(url, "https:") ? ":443" : ":80"));
}

int pb_registry_send(void *registry, pb_http_request *request, pb_http_response *response)
{
    enum { MOST_LOGINS = 3 };
    pb_registry *self = registry;
    if (!is_own(self, request->url))
        return send_plain(self, *request, response);
    const char *challenge = NULL;
    for (int logins = 0;; logins++) {
        PB_AUTO(pb_credentials) basic = {0};
        PB_AUTO_FREE char *token = NULL;
        pthread_mutex_lock(&self->mutex);
        int result = log_in(self, challenge, &basic, &token);
        pthread_mutex_unlock(&self->mutex);
        pb_http_response_release(response);
        PB_TRY(result);
        pb_http_request authorised = *request;
        authorised.bearer = token;
        authorised.user = basic.user;
        authorised.password = basic.password;
        PB_TRY(send_plain(self, authorised, response));
        if ((response->status != 401 && response->status != 403) || !is_own(self, response->url))
            return 0;
        challenge = pb_env_get(&response->headers, "www-authenticate");
        if (!challenge || logins == MOST_LOGINS) {
            pthread_mutex_lock(&self->mutex);
            refuse_login(self, request->url, response);
            pthread_mutex_unlock(&self->mutex);
            return -1;
        }
    }
}

int pb_registry_send_with_retries(pb_registry *self, pb_http_request *request,
                                  pb_http_response *response)
{
    int result, tries = 0;
    do
        result = pb_registry_send(self, request, response);
    while (pb_http_should_retry(response, &tries));
    return result;
}
