#include "oci/credentials.h"

#include "core/file.h"
#include "core/json.h"
#include "core/process.h"
#include "core/progress.h"
#include "source/url.h"

#include <openssl/evp.h>

#define DOCKER_HUB_KEY "https://index.docker.io/v1/"

void pb_credentials_release(pb_credentials *credentials)
{
    free(credentials->user);
    free(credentials->password);
    free(credentials->identity_token);
    *credentials = (pb_credentials){0};
}

/* A key may be a bare host or a URL. */
static const json_t *entry_for(const json_t *entries, const char *host)
{
    const char *key;
    json_t *entry;
    json_object_foreach ((json_t *)entries, key, entry) {
        PB_AUTO_FREE char *listed = pb_url_authority(key);
        bool is_hub = pb_equal(host, "docker.io") && pb_equal(listed, "index.docker.io");
        bool has_namespace = !strstr(key, "://") && strchr(key, '/') && !pb_ends_with(key, "/");
        if ((is_hub || pb_equal(listed, host)) && !has_namespace)
            return entry;
    }
    return NULL;
}

static void from_helper(const char *name, const char *host, pb_credentials *credentials)
{
    PB_AUTO_FREE char *program = pb_format("docker-credential-%s", name);
    PB_AUTO(pb_buffer) output = {0};
    PB_AUTO(pb_buffer) errors = {0};
    int status = pb_process_run(&(pb_command){
        PB_ARGV(program, "get"), .input = pb_equal(host, "docker.io") ? DOCKER_HUB_KEY : host,
        .output = &output, .errors = &errors});
    if (status < 0)
        pb_warn("%s", pb_error_message());
    else if (status > 0 && !strstr(output.data, "not found"))
        pb_warn("%s failed with status %d: %s", program, status, pb_trim(errors.data));
    PB_AUTO_JSON json_t *answer = status == 0 ? pb_json_parse(&output, program) : NULL;
    const char *user = pb_json_text(answer, "Username"), *secret = pb_json_text(answer, "Secret");
    if (secret && pb_equal(user, "<token>"))
        credentials->identity_token = pb_copy(secret);
    else if (user && secret && *secret)
        *credentials = (pb_credentials){pb_copy(user), pb_copy(secret)};
}

static int from_entry(const json_t *entry, pb_credentials *credentials)
{
    const char *encoded = pb_json_text(entry, "auth"),
               *token = pb_json_text(entry, "identitytoken");
    const char *user = pb_json_text(entry, "username"), *password = pb_json_text(entry, "password");
    if (token && *token) {
        credentials->identity_token = pb_copy(token);
    } else if (encoded && *encoded) {
        PB_AUTO_FREE char *pair = pb_alloc(strlen(encoded) + 4);
        int size = EVP_DecodeBlock((uint8_t *)pair, (const uint8_t *)encoded, (int)strlen(encoded));
        const char *colon = strchr(pb_trim(pair), ':');
        if (size < 0 || !colon)
            return pb_fail("\"auth\" is not USER:PASSWORD in base64; log in again");
        *credentials = (pb_credentials){pb_copy_n(pair, colon - pair), pb_copy(colon + 1)};
    } else if (user && password) {
        *credentials = (pb_credentials){pb_copy(user), pb_copy(password)};
    }
    return 0;
}

static bool found(const pb_credentials *credentials)
{
    return credentials->user || credentials->identity_token;
}

static int from_file(const char *path, const char *host, pb_credentials *credentials)
{
    PB_AUTO_JSON json_t *config = pb_json_read(path);
    /* The parser's message quotes the text, which may be a password. */
    if (!config)
        return pb_fail("cannot read %s as JSON; mend it, or log in again", path);
    const char *helper = json_string_value(entry_for(json_object_get(config, "credHelpers"), host))
                             ?: pb_json_text(config, "credsStore");
    if (helper && *helper)
        from_helper(helper, host, credentials);
    if (!found(credentials) &&
        from_entry(entry_for(json_object_get(config, "auths"), host), credentials) < 0)
        return pb_context("%s", path);
    return 0;
}

char *pb_docker_config_path(void)
{
    return pb_getenv("DOCKER_CONFIG") ? pb_format("%s/config.json", getenv("DOCKER_CONFIG"))
           : pb_getenv("HOME")        ? pb_format("%s/.docker/config.json", getenv("HOME"))
                                      : NULL;
}

int pb_credentials_find(const char *host, pb_credentials *credentials)
{
    PB_AUTO(pb_strings) paths = {0};
    if (pb_getenv("REGISTRY_AUTH_FILE"))
        pb_strings_add(&paths, getenv("REGISTRY_AUTH_FILE"));
    char *dockers = pb_docker_config_path();
    if (dockers)
        pb_strings_take(&paths, dockers);
    if (pb_getenv("XDG_RUNTIME_DIR"))
        pb_strings_addf(&paths, "%s/containers/auth.json", getenv("XDG_RUNTIME_DIR"));
    PB_EACH (path, paths)
        if (!found(credentials) && pb_file_exists(*path))
            PB_TRY(from_file(*path, host, credentials));
    return 0;
}
