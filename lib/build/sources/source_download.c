/* A url or pypi source: its pin, and its files. */
#include "build/sources/sources.h"

#include "source/pypi.h"
#include "source/unpack.h"
#include "source/url.h"

static int resolve_download(pb_build *build, const char *owner, pb_pinned_source *pinned,
                            json_t *pin)
{
    const pb_source *source = pinned->source;
    pinned->digest = source->sha256;
    if (source->pypi.text) {
        char *url;
        pb_digest listed = {""};
        PB_TRY(pb_build_require_online(build, owner));
        PB_TRY(pb_pypi_find_sdist(source->pypi.text, &url, &listed));
        pinned->place = pb_pool_own(build->pool, url);
        pinned->digest = *source->sha256.text ? source->sha256 : listed;
        PB_AUTO_FREE char *public_url = pb_url_redact(url);
        pb_json_set_text(pin, "url", public_url);
    }
    if (!*pinned->digest.text)
        PB_TRY(pb_build_download(build, NULL, pinned->place, &pinned->digest));
    pb_json_set_text(pin, "sha256", pb_digest_hex(&pinned->digest));
    return source->url.text ? pb_source_pin_files(build, pinned, pin) : 0;
}

int pb_source_pin_download(pb_build *build, const char *owner, pb_pinned_source *pinned)
{
    const pb_source *source = pinned->source;
    const char *kind = source->url.text ? "url" : "pypi";
    pinned->place = source->url.text;
    PB_AUTO_JSON json_t *request = json_pack("{s:s}", "kind", kind);
    PB_AUTO_FREE char *name = pb_url_redact(source->url.text ?: source->pypi.text);
    pb_json_set_text(request, kind, name);
    pb_json_set_text(request, "sha256",
                     *source->sha256.text ? pb_digest_hex(&source->sha256) : NULL);
    const json_t *pin;
    PB_TRY(pb_lock_find(build->lock, owner, request, &pin));
    if (!pin) {
        PB_AUTO_JSON json_t *made = json_object();
        PB_TRY(resolve_download(build, owner, pinned, made));
        pinned->pin = pb_lock_add(build->lock, owner, request, PB_STEAL(made));
        return 0;
    }
    pinned->pin = pin;
    const char *url = pb_json_text(pin, "url");
    if (!pinned->place && url)
        pinned->place =
            pb_pool_own(build->pool, pb_url_with_login(url, getenv("PIP_INDEX_URL") ?: "")) ?: url;
    if (!pinned->place || pb_digest_parse(pb_json_text(pin, "sha256"), &pinned->digest) < 0)
        return pb_lock_damaged(build->lock, owner);
    return 0;
}

static bool is_installed_whole(const char *name)
{
    return pb_ends_with(name, ".whl") || pb_ends_with(name, ".jar") || pb_ends_with(name, ".deb");
}

bool pb_source_is_extracted(const pb_pinned_source *pinned)
{
    PB_AUTO_FREE char *name = pb_url_file_name(pinned->place);
    return pinned->source->extract < 0 ? !is_installed_whole(name) : pinned->source->extract;
}

int pb_source_write_download(const pb_build *build, const pb_pinned_source *pinned, const char *dir,
                             char **top)
{
    const pb_source *source = pinned->source;
    pb_digest digest = pb_source_blob(build, pinned);
    PB_AUTO_FREE char *blob = pb_store_blob_path(&build->store, &digest);
    PB_AUTO_FREE char *name = pb_url_file_name(pinned->place);
    bool extract = pb_source_is_extracted(pinned);
    int result = extract ? pb_unpack_source(blob, dir, PB_MAX(source->strip, 0)) : 1;
    if (result < 0)
        return pb_context("%s", name);
    if (result > 0 && extract && (source->extract > 0 || source->strip >= 0))
        return pb_fail("%s is no tar or zip archive, so it cannot be extracted", name);
    if (result > 0) {
        PB_AUTO_FREE char *copy = pb_path_join(dir, name);
        return pb_file_copy(blob, copy);
    }
    if (pb_directory_is_empty(dir))
        return pb_fail("nothing is left of %s; lower its strip", name);
    return source->strip < 0 ? pb_source_find_top(dir, top) : 0;
}

int pb_source_find_top(const char *dir, char **top)
{
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, dir, &names));
    struct stat status;
    if (names.count == 1 && fstatat(fd, names.items[0], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISDIR(status.st_mode))
        *top = pb_path_join(dir, names.items[0]);
    return 0;
}
