/* Translates Docker's spellings of contexts, outputs, caches and secrets into our options. */
#include "flags.h"

#include "core/progress.h"
#include "frontend/dockerfile/lower.h"

#include <arpa/inet.h>

#define TEXT(...) ((const char *)pb_pool_own(pool, pb_format(__VA_ARGS__)))

static int check_fields(const char *flag, const pb_strings *fields, const char *names)
{
    PB_AUTO(pb_strings) known = pb_split(names, " ");
    PB_EACH (field, *fields) {
        PB_AUTO_FREE char *name = pb_copy_n(*field, strcspn(*field, "="));
        if (!pb_strings_has(&known, name) || !strchr(*field, '='))
            return pb_fail_usage(
                "%s does not support \"%s\"; its fields are NAME=VALUE, with the names: %s", flag,
                name, names);
    }
    return 0;
}

static bool is_ours(const char *text)
{
    for (const char *const *start = PB_ARGV("docker://", "oci:", "oci-archive:", "docker-archive:",
                                            "squashfs:", "local:", "rootfs:");
         *start; start++)
        if (pb_after(text, *start))
            return true;
    return false;
}

static int parse_name(pb_pool *pool, const char *name, pb_location *location)
{
    return pb_location_parse_output(pool, TEXT("docker://%s", name), location);
}

static int add_pushes(pb_build_options *options, const pb_strings *names)
{
    PB_EACH (name, *names) {
        PB_AUTO_FREE char *output = pb_format("docker://%s", *name);
        pb_strings_remove(&options->outputs, output);
        pb_strings_add(&options->outputs, output);
    }
    return names->count ? 0 : pb_fail_usage("a push needs a name; give one with -t");
}

static int add_typed_output(pb_arguments *arguments, pb_pool *pool, const pb_strings *fields)
{
    pb_build_options *options = &arguments->build;
    PB_TRY(check_fields("--output", fields,
                        "type dest name push tar compression compression-level force-compression "
                        "oci-mediatypes registry.insecure rewrite-timestamp"));
    const char *type = pb_env_get(fields, "type") ?: "", *path = pb_env_get(fields, "dest");
    const char *compression = pb_env_get(fields, "compression");
    if (compression && !pb_equal(compression, "gzip") && !pb_equal(compression, "zstd"))
        return pb_fail_usage("an output's compression is gzip or zstd, not \"%s\"", compression);
    if (compression)
        options->compression = pb_equal(compression, "zstd") ? PB_ZSTD : PB_GZIP;
    if (pb_env_get(fields, "compression-level"))
        pb_say("output: warning: compression-level changes nothing; the level is fixed");
    if (pb_equal(pb_env_get(fields, "oci-mediatypes"), "false"))
        pb_say("output: warning: images always have OCI's media types");
    options->skip_tls_check |= pb_equal(pb_env_get(fields, "registry.insecure"), "true");
    PB_AUTO(pb_strings) own_names = pb_split(pb_env_get(fields, "name") ?: "", ",");
    pb_strings *names = own_names.count ? &own_names : &arguments->docker.tags;
    if (pb_equal(type, "registry") ||
        (pb_equal(type, "image") && pb_equal(pb_env_get(fields, "push"), "true")))
        return add_pushes(options, names);
    if (pb_equal(type, "image") || pb_equal(type, "cacheonly")) {
        pb_strings_extend(&arguments->docker.tags, (const char *const *)own_names.items);
        options->dockerfile.writes_no_image |= *type == 'c';
        return 0;
    }
    bool is_folder = pb_equal(pb_env_get(fields, "tar"), "false");
    const char *transport = pb_equal(type, "local") ? "local"
                            : pb_equal(type, "tar") ? "rootfs"
                            : pb_equal(type, "oci") || (pb_equal(type, "docker") && is_folder)
                                ? is_folder ? "oci" : "oci-archive"
                            : pb_equal(type, "docker") ? "docker-archive"
                                                       : NULL;
    if (!transport)
        return pb_fail_usage(
            "an output's type is registry, image, oci, docker, local, tar or cacheonly, not \"%s\"",
            type);
    if (!path || pb_equal(path, "-"))
        return pb_fail_usage("an output of type=%s needs dest=PATH; there is no daemon to load it "
                             "into, and standard output is reserved for the digest",
                             type);
    if (!names->count || !strchr("od", *transport)) {
        pb_strings_addf(&options->outputs, "%s:%s", transport, path);
        return 0;
    }
    PB_EACH (name, *names) {
        pb_location named;
        PB_TRY(parse_name(pool, *name, &named));
        pb_strings_addf(&options->outputs, "%s:%s:%s", transport, path,
                        *transport == 'd' ? *name : named.tag ?: "latest");
    }
    return 0;
}

static int add_output(pb_arguments *arguments, pb_pool *pool, const char *text)
{
    const pb_strings *tags = &arguments->docker.tags;
    const char *archive = pb_after(text, "docker-archive:");
    PB_AUTO(pb_strings) fields = {0};
    if (archive && !strchr(archive, ':') && tags->count)
        PB_EACH (tag, *tags)
            pb_strings_addf(&arguments->build.outputs, "%s:%s", text, *tag);
    else if (is_ours(text))
        pb_strings_add(&arguments->build.outputs, text);
    else if (pb_after(text, "type=") || strstr(text, ",type="))
        return pb_fields_parse(text, &fields) ?: add_typed_output(arguments, pool, &fields);
    else if (pb_equal(text, "-"))
        return pb_fail_usage(
            "standard output is reserved for the digest; write --output type=tar,dest=FILE");
    else
        pb_strings_addf(&arguments->build.outputs, "local:%s", text);
    return 0;
}

/* There is no daemon to store an image, so one without an output goes into a folder of its name. */
static int read_outputs(pb_arguments *arguments, pb_pool *pool)
{
    pb_build_options *options = &arguments->build;
    const pb_docker_flags *docker = &arguments->docker;
    if (docker->loads)
        return pb_fail_usage("--load is not supported; write --output docker-archive:FILE, and run "
                             "docker load -i FILE");
    PB_EACH (text, docker->outputs)
        PB_TRY(add_output(arguments, pool, *text));
    if (docker->pushes)
        PB_TRY(add_pushes(options, &docker->tags));
    options->dockerfile.writes_no_image &= !options->outputs.count;
    bool has_place = options->outputs.count || options->dockerfile.writes_no_image;
    PB_EACH (tag, docker->tags) {
        pb_location named;
        PB_TRY(parse_name(pool, *tag, &named));
        if (tag == docker->tags.items)
            options->dockerfile.name = pb_path_name(named.repository);
        if (!has_place)
            pb_strings_addf(&options->outputs, "oci:%s.oci:%s", pb_path_name(named.repository),
                            named.tag ?: "latest");
    }
    return 0;
}

static int add_cache(pb_strings *caches, const char *flag, const char *text)
{
    PB_AUTO(pb_strings) fields = {0};
    if (is_ours(text) || !strchr(text, '=')) {
        pb_strings_addf(caches, "%s%s", is_ours(text) ? "" : "docker://", text);
        return 0;
    }
    PB_TRY(pb_fields_parse(text, &fields));
    const char *type = pb_env_get(&fields, "type") ?: "registry", *tag = pb_env_get(&fields, "tag");
    const char *place = pb_env_get(&fields, "ref") ?: pb_env_get(&fields, "src") ?: pb_env_get(&fields, "dest");
    if (pb_equal(type, "inline"))
        return pb_say("cache: warning: no cache is written into the image; use --cache-to "
                      "type=registry,ref=REF"),
               0;
    /* A cache changes no result, so a pipeline need not fail for it. */
    if (pb_equal(type, "gha") || pb_equal(type, "s3") || pb_equal(type, "azblob"))
        return pb_say("cache: warning: %s type=%s is not supported, so it is not used; "
                      "type=registry and type=local are",
                      flag, type),
               0;
    if (!pb_equal(type, "registry") && !pb_equal(type, "local"))
        return pb_fail_usage("%s supports type=registry and type=local, not type=%s", flag, type);
    PB_TRY(check_fields(
        flag, &fields,
        "type ref src dest tag mode compression ignore-error oci-mediatypes image-manifest"));
    if (!place)
        return pb_fail_usage("%s needs ref=REF, or for type=local, src=DIR or dest=DIR", flag);
    pb_strings_addf(caches, "%s%s%s%s", *type == 'l' ? "oci:" : "docker://", place, tag ? ":" : "",
                    tag ?: "");
    return 0;
}

static int add_secret(pb_build_options *options, const char *text)
{
    PB_AUTO(pb_strings) fields = {0};
    PB_TRY(pb_fields_parse(text, &fields)
               ?: check_fields("--secret", &fields, "id src source env type"));
    const char *id = pb_env_get(&fields, "id"), *type = pb_env_get(&fields, "type");
    const char *path = pb_env_get(&fields, "src") ?: pb_env_get(&fields, "source");
    const char *variable = pb_env_get(&fields, "env");
    if (!id || !*id)
        return pb_fail_usage("--secret takes id=ID,src=FILE or id=ID,env=VARIABLE");
    if (!variable && (pb_equal(type, "env") || (!type && !path && getenv(id))))
        variable = path ?: id;
    if (variable && !getenv(variable))
        pb_say("primusbuild: warning: the secret %s is empty, since its variable is not set", id);
    struct stat status;
    if (!variable && (stat(path ?: id, &status) < 0 || !S_ISREG(status.st_mode)))
        return pb_fail_usage("the src of the secret %s is missing, or no plain file; "
                             "a value can come as id=ID,env=VARIABLE",
                             id);
    pb_env_set(variable ? &options->dockerfile.secret_variables : &options->secrets, id, variable ?: path ?: id);
    return 0;
}

static int add_agent(pb_dockerfile_options *options, const char *text)
{
    PB_AUTO_FREE char *id = pb_copy_n(text, strcspn(text, "="));
    const char *socket = strchr(text, '=') ? text + strlen(id) + 1 : pb_getenv("SSH_AUTH_SOCK");
    struct stat status;
    if (!socket || stat(socket, &status) < 0 || !S_ISSOCK(status.st_mode))
        return pb_fail_usage(
            "--ssh %s names no agent's socket; start ssh-agent, and give it the key with ssh-add",
            text);
    pb_env_set(&options->agents, id, socket);
    return 0;
}

static int add_host(pb_dockerfile_options *options, const char *text)
{
    size_t length = strspn(text, PB_ALNUM "._-");
    const char *rest = text + length + (text[length] != '\0');
    PB_AUTO_FREE char *address =
        pb_copy_n(rest + (*rest == '['), strcspn(rest + (*rest == '['), "]"));
    struct in6_addr parsed;
    if (!length || !strchr(":=", text[length]) ||
        (inet_pton(AF_INET, address, &parsed) < 1 && inet_pton(AF_INET6, address, &parsed) < 1))
        return pb_fail_usage("--add-host takes NAME:IP, not \"%s\"", text);
    pb_strings_addf(&options->hosts, "%s\t%.*s\n", address, (int)length, text);
    return 0;
}

static int find_files(const pb_verb *verb, pb_arguments *arguments, pb_pool *pool)
{
    pb_dockerfile_options *options = &arguments->build.dockerfile;
    const char *context = arguments->operands.count && verb->id != PB_RUN
                              ? arguments->operands.items[0]
                              : arguments->context;
    options->context = context ?: pb_pool_own(pool, pb_path_parent(options->file));
    char *real = pb_pool_own(pool, realpath(options->context, NULL));
    if (!real || !pb_is_directory(real))
        return pb_fail_usage(
            "the context %s is not a folder; clone a repository or unpack an archive first",
            options->context);
    for (const char *const *name = PB_ARGV("Dockerfile", "dockerfile", "Containerfile");
         *name && !options->file; name++) {
        const char *path = pb_pool_own(pool, pb_path_join(options->context, *name));
        options->file = pb_file_exists(path) ? path : NULL;
    }
    if (!options->file)
        return pb_fail_usage("%s has no Dockerfile; name one with -f", options->context);
    options->name = pb_only(pb_path_name(real), PB_ALNUM "._-") ? pb_path_name(real) : "image";
    return 0;
}

int pb_docker_flags_apply(const pb_verb *verb, pb_arguments *arguments, pb_pool *pool)
{
    pb_build_options *options = &arguments->build;
    const pb_docker_flags *docker = &arguments->docker;
    PB_EACH (text, docker->agents)
        PB_TRY(add_agent(&options->dockerfile, *text));
    if (verb->id != PB_BUILD && !options->dockerfile.file)
        return 0;
    /* For these flags Docker takes true or false, while we take a file name. */
    for (const char **file = &options->sbom; file;
         file = file == &options->sbom ? &options->provenance : NULL) {
        bool is_on = pb_equal(*file, "true") || pb_after(*file ?: "", "mode=");
        options->attests |= is_on;
        *file = is_on || pb_equal(*file, "false") ? NULL : *file;
    }
    options->dockerfile.shows_output = verb->id == PB_BUILD && !docker->is_quiet;
    PB_TRY(find_files(verb, arguments, pool) ?: read_outputs(arguments, pool));
    PB_EACH (text, docker->cache_from)
        PB_TRY(add_cache(&options->cache_from, "--cache-from", *text));
    PB_EACH (text, docker->cache_to)
        PB_TRY(add_cache(&options->cache_to, "--cache-to", *text));
    PB_EACH (text, docker->secrets)
        PB_TRY(add_secret(options, *text));
    PB_EACH (text, docker->hosts)
        PB_TRY(add_host(&options->dockerfile, *text));
    pb_strings_extend(&options->hidden, PB_ARGV(docker->iidfile));
    pb_strings_extend(&options->hidden, PB_ARGV(docker->metadata_file));
    return 0;
}
