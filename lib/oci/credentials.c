#include "oci/credentials.h"

#include "core/file.h"
#include "core/process.h"
#include "core/progress.h"
#include "core/user_files.h"
#include "oci/registries_conf.h"
#include "source/url.h"

#include <openssl/evp.h>

#define DOCKERS_VARIABLE "DOCKER_AUTH_CONFIG"

enum { FILE_LIMIT = 16 << 20 };

void pb_credentials_release(pb_credentials *credentials)
{
    free(credentials->user);
    free(credentials->password);
    free(credentials->identity_token);
    free(credentials->registry_token);
    free(credentials->source);
    *credentials = (pb_credentials){0};
}

static bool found(const pb_credentials *credentials)
{
    return credentials->user || credentials->identity_token || credentials->registry_token;
}

static const char *dockers_key(const char *host)
{
    return pb_equal(host, "docker.io") ? "https://index.docker.io/v1/" : host;
}

/* `name` is a host, or a namespace in one. A host's key may also be a URL. */
static const json_t *entry_for(const json_t *entries, const char *name)
{
    const char *key;
    json_t *entry = json_object_get(entries, name);
    if (json_object_size(entry) || json_is_string(entry))
        return entry;
    json_object_foreach ((json_t *)entries, key, entry) {
        PB_AUTO_FREE char *listed = pb_url_authority(key);
        bool is_hub =
            pb_equal(listed, "index.docker.io") || pb_equal(listed, "registry-1.docker.io");
        bool has_namespace = !strstr(key, "://") && strchr(key, '/') && !pb_ends_with(key, "/");
        if (pb_equal(is_hub ? "docker.io" : listed, name) && !has_namespace && !pb_equal(key, name))
            return entry;
    }
    return NULL;
}

static void from_helper(const char *name, const char *host, pb_credentials *credentials)
{
    PB_AUTO_FREE char *program = pb_format("docker-credential-%s", name);
    PB_AUTO(pb_buffer) output = {0};
    PB_AUTO(pb_buffer) errors = {0};
    int status = pb_process_run(&(pb_command){PB_ARGV(program, "get"), .input = dockers_key(host),
                                              .output = &output, .errors = &errors});
    if (status < 0)
        pb_warn("%s", pb_error_message());
    else if (status > 0 && !strstr(pb_buffer_text(&output), "not found"))
        pb_warn("%s failed with status %d: %s", program, status, pb_trim(errors.data));
    PB_AUTO_JSON json_t *answer = status == 0 ? pb_json_parse(&output, program) : NULL;
    const char *user = pb_json_text(answer, "Username"), *secret = pb_json_text(answer, "Secret");
    if (secret && pb_equal(user, "<token>"))
        credentials->identity_token = pb_copy(secret);
    else if (user && secret && *secret)
        *credentials = (pb_credentials){pb_copy(user), pb_copy(secret)};
    if (found(credentials))
        credentials->source = PB_STEAL(program);
}

static int from_entry(const json_t *entry, pb_credentials *credentials)
{
    const char *encoded = pb_json_text(entry, "auth"),
               *token = pb_json_text(entry, "identitytoken");
    const char *user = pb_json_text(entry, "username"), *password = pb_json_text(entry, "password");
    const char *bearer = pb_json_text(entry, "registrytoken");
    if (bearer && *bearer) {
        credentials->registry_token = pb_copy(bearer);
    } else if (token && *token) {
        credentials->identity_token = pb_copy(token);
    } else if (encoded && *encoded) {
        PB_AUTO_FREE char *pair = pb_alloc(strlen(encoded) + 4);
        int size = EVP_DecodeBlock((uint8_t *)pair, (const uint8_t *)encoded, (int)strlen(encoded));
        const char *colon = strchr(pb_trim(pair), ':');
        if (size < 0 || !colon)
            return pb_fail("\"auth\" is not USER:PASSWORD in base64; log in again");
        *credentials = (pb_credentials){pb_copy_n(pair, colon - pair), pb_copy(colon + 1)};
    } else if (user && *user && password) {
        *credentials = (pb_credentials){pb_copy(user), pb_copy(password)};
    }
    return 0;
}

/* `source` is a file, or Docker's variable. Helpers are asked only for a whole host. */
static int from_source(const char *source, const char *name, pb_credentials *credentials)
{
    PB_AUTO(pb_buffer) text = {0};
    if (pb_equal(source, DOCKERS_VARIABLE))
        pb_buffer_printf(&text, "%s", getenv(source) ?: "");
    else if (pb_file_exists(source))
        PB_TRY(pb_file_read(source, FILE_LIMIT, &text));
    const char *start = pb_skip_bom(pb_buffer_text(&text));
    if (!start[strspn(start, " \t\r\n")])
        return 0;
    PB_AUTO_JSON json_t *config = json_loads(start, 0, NULL);
    /* The parser's message quotes the text, which may be a password. */
    if (!config)
        return pb_fail("cannot read %s as JSON; fix it, or log in again", source);
    const char *helper = json_string_value(entry_for(json_object_get(config, "credHelpers"), name))
                             ?: pb_json_text(config, "credsStore");
    if (helper && *helper && !strchr(name, '/'))
        from_helper(helper, name, credentials);
    if (found(credentials))
        return 0;
    const json_t *entries = json_object_get(config, "auths")
                                ?: pb_ends_with(source, "/.dockercfg") ? config
                                                                       : NULL;
    if (from_entry(entry_for(entries, name), credentials) < 0)
        return pb_context("%s", source);
    credentials->source = found(credentials) ? pb_copy(source) : NULL;
    return 0;
}

/* The longest namespace that any source has wins, and then the first source. */
static int from_sources(const pb_strings *sources, const pb_location *location,
                        pb_credentials *credentials)
{
    PB_AUTO_FREE char *name = pb_format("%s/%s/", location->host, location->repository);
    for (char *slash; (slash = strrchr(name, '/'));) {
        *slash = '\0';
        PB_EACH (source, *sources)
            if (!found(credentials))
                PB_TRY(from_source(*source, name, credentials));
    }
    return 0;
}

char *pb_docker_config_path(void)
{
    return pb_getenv("DOCKER_CONFIG") ? pb_format("%s/config.json", getenv("DOCKER_CONFIG"))
           : pb_getenv("HOME")        ? pb_format("%s/.docker/config.json", getenv("HOME"))
                                      : NULL;
}

static pb_strings usual_sources(void)
{
    pb_strings sources = {0};
    const char *home = pb_getenv("HOME");
    char *dockers = pb_docker_config_path();
    if (dockers)
        pb_strings_take(&sources, dockers);
    if (pb_getenv("XDG_RUNTIME_DIR"))
        pb_strings_addf(&sources, "%s/containers/auth.json", getenv("XDG_RUNTIME_DIR"));
    else
        pb_strings_addf(&sources, "/run/containers/%u/auth.json", pb_user_id());
    if (pb_getenv("XDG_CONFIG_HOME"))
        pb_strings_addf(&sources, "%s/containers/auth.json", getenv("XDG_CONFIG_HOME"));
    else if (home)
        pb_strings_addf(&sources, "%s/.config/containers/auth.json", home);
    if (home)
        pb_strings_addf(&sources, "%s/.dockercfg", home);
    /* GitLab's runners set it to a login that can often only pull, so it comes last. */
    pb_strings_add(&sources, DOCKERS_VARIABLE);
    return sources;
}

static int from_files(const pb_location *location, pb_credentials *credentials)
{
    PB_AUTO(pb_strings) named = {0};
    PB_AUTO(pb_strings) usual = usual_sources();
    if (pb_getenv("REGISTRY_AUTH_FILE"))
        pb_strings_add(&named, getenv("REGISTRY_AUTH_FILE"));
    return from_sources(&named, location, credentials)
               ?: from_sources(&usual, location, credentials);
}

int pb_credentials_find(const pb_location *location, pb_credentials *credentials)
{
    PB_AUTO(pb_strings) helpers = {0};
    PB_TRY(pb_registries_conf_helpers(&helpers));
    PB_EACH (helper, helpers) {
        if (pb_equal(*helper, PB_AUTH_FILES_HELPER))
            PB_TRY(from_files(location, credentials));
        else
            from_helper(*helper, location->host, credentials);
        if (found(credentials))
            break;
    }
    return 0;
}

json_t *pb_credentials_as_docker_config(const pb_credentials *credentials, const char *host)
{
    return json_pack("{s:{s:{s:s*, s:s*, s:s*, s:s*}}}", "auths", dockers_key(host), "username",
                     credentials->user, "password", credentials->password, "identitytoken",
                     credentials->identity_token, "registrytoken", credentials->registry_token);
}
