#include "report/signing.h"

#include "core/process.h"

#define PASSWORD "COSIGN_PASSWORD"

static pb_strings secrets;
/* Newer releases would fetch their settings from Sigstore, and write bundles that podman cannot
 * read and that some registries refuse. Older ones do not know these flags. */
static const char *const newer_flags[] = {"--use-signing-config", "--new-bundle-format"};

static void set_aside(const char *name)
{
    pb_env_set(&secrets, name, getenv(name) ?: "");
    unsetenv(name);
}

void pb_signing_set_secrets_aside(const pb_build_options *options)
{
    if (!options->signing_key)
        return;
    /* Even an empty password keeps cosign from prompting. */
    set_aside(PASSWORD);
    const char *variable = pb_after(options->signing_key, "env://");
    if (variable && pb_getenv(variable))
        set_aside(variable);
}

static int run(pb_command command)
{
    int status = pb_process_run(&command);
    if (status < 0)
        return pb_hint("--sign needs cosign 2 or newer on the PATH");
    if (status == 0)
        return 0;
    /* cosign's last line repeats the error. */
    PB_AUTO_FREE char *said = pb_copy(pb_buffer_text(command.output));
    const char *last = "error during command execution: ";
    char *cause = strstr(said, last);
    return pb_fail("cosign %s failed: %s", command.argv[1],
                   pb_trim(cause ? cause + strlen(last) : said));
}

int pb_signing_check(const pb_build_options *options)
{
    if (!options->signing_key)
        return 0;
    if (strstr(options->signing_key, "-----BEGIN"))
        return pb_fail_usage("--sign takes a key's file or env://VARIABLE, and not the key itself");
    PB_AUTO(pb_buffer) output = {0};
    if (run((pb_command){PB_ARGV("cosign", "public-key", "--key", options->signing_key),
                         (const char *const *)secrets.items, .output = &output}) == 0)
        return 0;
    if (!pb_error_is(PB_ERROR_NO_FILE))
        (void)pb_hint("--sign takes a private key from `cosign generate-key-pair`, and its "
                      "password in " PASSWORD);
    return pb_error_set_kind(PB_ERROR_USAGE);
}

static int add_common_flags(pb_strings *argv, const char *verb, const char *key)
{
    PB_AUTO(pb_buffer) help = {0};
    PB_TRY(run((pb_command){PB_ARGV("cosign", verb, "--help"), .output = &help}));
    pb_strings_extend(argv, PB_ARGV("cosign", verb, "--key", key, "--yes", "--tlog-upload=false"));
    for (size_t i = 0; i < PB_COUNT(newer_flags); i++)
        if (strstr(pb_buffer_text(&help), newer_flags[i]))
            pb_strings_addf(argv, "%s=false", newer_flags[i]);
    return 0;
}

/* Go trusts the certificates in SSL_CERT_DIR beside the system's. It splits that variable at
 * colons, so certs.d/HOST:PORT cannot be named there. */
static int add_authority(const char *file, const char *scratch, pb_strings *env)
{
    PB_AUTO_FREE char *folder = pb_path_join(scratch, "certs");
    PB_AUTO_FREE char *copy = pb_path_join(folder, "ca.crt");
    if (mkdir(folder, 0700) < 0)
        return pb_fail_errno("cannot make %s", folder);
    pb_env_set(env, "SSL_CERT_DIR", folder);
    return pb_file_copy(file, copy);
}

static int add_trust(const pb_build *build, const pb_location *output, const char *scratch,
                     pb_strings *argv, pb_strings *env)
{
    PB_OWNED(pb_registry) *registry = pb_registry_new(
        output, (pb_registry_access){true, .skip_tls_check = build->options->skip_tls_check});
    PB_AUTO_FREE char *url = NULL;
    PB_TRY(pb_registry_url(registry, &url, "%s", ""));
    pb_registry_trust trust = pb_registry_trust_of(registry);
    if (trust.is_insecure)
        pb_strings_add(argv, "--allow-insecure-registry");
    if (trust.is_plain_http)
        pb_strings_add(argv, "--allow-http-registry");
    return trust.ca_file ? add_authority(trust.ca_file, scratch, env) : 0;
}

/* cosign knows fewer places for logins than we do, so it gets the one that the push used. Its
 * config.json is a link to its standard input, which keeps that login off the disk. */
static int call(const pb_build *build, const pb_location *output, const pb_digest *digest,
                const char *verb, const char *const *flags)
{
    PB_AUTO(pb_strings) argv = {0};
    PB_AUTO(pb_strings) env = {0};
    PB_AUTO(pb_scratch) folder = {0};
    PB_TRY(pb_scratch_make(&folder, build->store.work.path));
    PB_TRY(add_common_flags(&argv, verb, build->options->signing_key));
    PB_TRY(add_trust(build, output, folder.path, &argv, &env));
    pb_strings_extend(&argv, flags);
    pb_strings_addf(&argv, "%s/%s@%s", output->host, output->repository, digest->text);
    PB_AUTO(pb_credentials) login = {0};
    PB_TRY(pb_credentials_find(output, &login));
    PB_AUTO_JSON json_t *config = pb_credentials_as_docker_config(&login, output->host);
    PB_AUTO_FREE char *text = pb_json_compact(config);
    PB_AUTO_FREE char *path = pb_path_join(folder.path, "config.json");
    if (symlink("/proc/self/fd/0", path) < 0)
        return pb_fail_errno("cannot make %s", path);
    pb_strings_extend(&env, (const char *const *)secrets.items);
    pb_env_set(&env, "DOCKER_CONFIG", folder.path);
    pb_env_set(&env, "DOCKER_AUTH_CONFIG", "");
    PB_AUTO(pb_buffer) said = {0};
    return run((pb_command){(const char *const *)argv.items, (const char *const *)env.items,
                            .input = text, &said});
}

int pb_sign(const pb_build *build, const pb_location *output, const pb_digest *digest)
{
    return build->options->signing_key ? call(build, output, digest, "sign", NULL) : 0;
}

int pb_sign_statement(const pb_build *build, const pb_location *output, const pb_digest *digest,
                      const char *type, const json_t *predicate, bool replaces)
{
    if (!build->options->signing_key)
        return 0;
    PB_AUTO(pb_scratch) folder = {0};
    PB_TRY(pb_scratch_make(&folder, build->store.work.path));
    PB_AUTO_FREE char *path = pb_path_join(folder.path, "predicate.json");
    PB_TRY(pb_json_write(path, predicate));
    return call(
        build, output, digest, "attest",
        PB_ARGV(replaces ? "--replace" : "--replace=false", "--type", type, "--predicate", path));
}
