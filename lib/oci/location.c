#include "oci/location.h"

#include "core/path.h"

static bool valid_tag(const char *tag)
{
    return pb_only(tag, PB_ALNUM "_.-") && !strchr(".-", *tag) && strlen(tag) <= 128;
}

/* Cuts `text` at `separator`, and returns what followed. */
static char *cut(char *separator)
{
    if (separator)
        *separator++ = '\0';
    return separator;
}

static int parse_reference(pb_pool *pool, const char *text, pb_location *location)
{
    char *name = pb_pool_own(pool, pb_copy(text));
    const char *digest = cut(strrchr(name, '@'));
    if (digest && !pb_after(digest, "sha256:"))
        return pb_fail_usage("only a digest may follow \"@\" in an image's name; credentials go "
                             "in Docker's config.json");
    if (digest && pb_digest_parse(digest, &location->digest) < 0)
        return pb_fail_usage("%s", pb_error_message());
    location->tag = cut(strchr(pb_path_name(name), ':'));
    size_t first = strcspn(name, "/");
    bool has_host = name[first] && (strcspn(name, ".:") < first || pb_after(name, "localhost/"));
    location->host = has_host ? name : "docker.io";
    location->repository = has_host ? cut(name + first) : name;
    if (pb_equal(location->host, "index.docker.io"))
        location->host = "docker.io";
    if (!pb_only(location->host, PB_ALNUM ".-:[]") ||
        !pb_only(location->repository, PB_LOWER PB_DIGITS "._-/") ||
        !strchr(PB_ALNUM, *location->repository) || strstr(location->repository, "..") ||
        strstr(location->repository, "//") || (location->tag && !valid_tag(location->tag)))
        return pb_fail_usage("\"%s\" is not an image's name, which is HOST/REPOSITORY:TAG with "
                             "the repository in lower case",
                             text);
    if (pb_equal(location->host, "docker.io") && !strchr(location->repository, '/'))
        location->repository = pb_pool_own(pool, pb_format("library/%s", location->repository));
    return 0;
}

static int parse_path(pb_pool *pool, const char *text, const char *dir, pb_location *location)
{
    char *path = pb_pool_own(pool, pb_copy(text));
    if (location->kind < PB_AT_ROOTFS)
        location->tag = cut(strchr(path, ':'));
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    if (!*path || (location->tag && !pb_only(location->tag, PB_ALNUM "_.-:/@+")))
        return pb_fail_usage("\"%s\" needs a path, and may end in :TAG", location->text);
    location->path = pb_pool_own(pool, pb_path_join(dir, path));
    return 0;
}

/* Returns 1 if `text` starts with no transport. */
static int parse_transport(pb_pool *pool, const char *text, const char *dir, pb_location *location)
{
    static const char *const prefixes[] = {
        [PB_AT_REGISTRY] = "docker://",       [PB_AT_LAYOUT] = "oci:",
        [PB_AT_OCI_ARCHIVE] = "oci-archive:", [PB_AT_DOCKER_ARCHIVE] = "docker-archive:",
        [PB_AT_ROOTFS] = "rootfs:",           [PB_AT_SQUASHFS] = "squashfs:",
    };
    *location = (pb_location){.text = pb_pool_own(pool, pb_copy(text))};
    for (size_t kind = 0; kind < PB_COUNT(prefixes); kind++) {
        const char *rest = pb_after(text, prefixes[kind]);
        if (!rest)
            continue;
        location->kind = kind;
        return kind == PB_AT_REGISTRY ? parse_reference(pool, rest, location)
                                      : parse_path(pool, rest, dir, location);
    }
    return 1;
}

int pb_location_parse_base(pb_pool *pool, const char *text, const char *dir, pb_location *location)
{
    int result = parse_transport(pool, text, dir, location);
    if (location->kind == PB_AT_SQUASHFS)
        return pb_fail_usage("a squashfs file is an output, and cannot be a base");
    if (result <= 0)
        return result;
    if (pb_equal(text, "scratch")) {
        location->kind = PB_AT_SCRATCH;
        return 0;
    }
    if (!(location->path = pb_after(location->text, "debian:")))
        return parse_reference(pool, text, location);
    location->kind = PB_AT_DEBIAN;
    if (pb_only(location->path, PB_LOWER))
        return 0;
    return pb_fail_usage("debian: takes a suite such as trixie; for Docker Hub's image, write "
                         "docker://%s",
                         text);
}

int pb_location_parse_output(pb_pool *pool, const char *text, pb_location *location)
{
    int result = parse_transport(pool, text, ".", location);
    /* Only an output is spelled so: as a base, local:5000/app is a registry's reference. */
    if (pb_after(text, "local:")) {
        location->kind = PB_AT_FOLDER;
        return text[strlen("local:")] ? parse_path(pool, text + strlen("local:"), ".", location)
                                      : pb_fail_usage("\"local:\" needs a folder, as in local:out");
    }
    PB_TRY(result);
    if (result > 0 || location->kind == PB_AT_ROOTFS)
        return pb_fail_usage(
            "\"%s\" is not an output; write oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE, "
            "squashfs:FILE, local:DIR or docker://HOST/REPOSITORY:TAG",
            text);
    if (*location->digest.text)
        return pb_fail_usage("an output cannot name a digest; give %s a tag", location->repository);
    return 0;
}
