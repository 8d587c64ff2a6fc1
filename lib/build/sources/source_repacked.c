/* Git hosts generate archives on request, and the bytes change with the compressor. So a pin also
 * has a digest of the files, which tells a repacked archive from a changed one. */
#include "build/sources/sources.h"

#include "core/progress.h"
#include "source/download.h"
#include "source/unpack.h"
#include "source/url.h"

static int add_entry(const pb_entry *entry, void *hasher)
{
    pb_hasher_printf(hasher, "%s", entry->path);
    if (S_ISDIR(entry->status.st_mode))
        return pb_hasher_printf(hasher, "folder"), 0;
    if (S_ISLNK(entry->status.st_mode)) {
        PB_AUTO_FREE char *target = pb_entry_target(entry);
        return target ? pb_hasher_printf(hasher, "symlink %s", target), 0 : -1;
    }
    pb_hasher_printf(hasher, "file %o %jd", entry->status.st_mode & 0100,
                     (intmax_t)entry->status.st_size);
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    return fd < 0 ? -1 : pb_hasher_add_file(hasher, fd, entry->path);
}

/* Sets "files", and "top" if there is a single top folder, whose name is not in the digest. An
 * archive that cannot be unpacked gets neither, and the build reports that later. */
static int describe_files(const pb_build *build, const pb_digest *digest, json_t *result)
{
    PB_AUTO_FREE char *blob = pb_store_blob_path(&build->store, digest);
    PB_AUTO(pb_scratch) scratch = {0};
    PB_TRY(pb_scratch_make(&scratch, build->store.work.path));
    errno = 0;
    if (pb_unpack_source(blob, scratch.path, 0) != 0)
        return errno == ENOSPC ? -1 : (pb_error_clear(), 0);
    PB_AUTO_FREE char *top = NULL;
    PB_TRY(pb_source_find_top(scratch.path, &top));
    PB_AUTO(pb_hasher) hasher = {0};
    pb_hasher_printf(&hasher, "%s", top ? "in one folder" : "loose");
    PB_TRY(pb_tree_walk(top ?: scratch.path, add_entry, NULL, &hasher));
    pb_digest files = pb_hasher_finish(&hasher);
    pb_json_set_text(result, "files", pb_digest_hex(&files));
    pb_json_set_text(result, "top", top ? pb_path_name(top) : NULL);
    return 0;
}

static bool is_named_as_archive(const char *url)
{
    PB_AUTO_FREE char *name = pb_url_file_name(url);
    return strstr(name, ".tar") || pb_ends_with(name, ".tgz") || pb_ends_with(name, ".zip");
}

int pb_source_pin_files(const pb_build *build, const pb_pinned_source *pinned, json_t *pin)
{
    if (!pb_source_is_extracted(pinned))
        return 0;
    pb_digest digest = pinned->digest;
    if (!pb_store_has_blob(&build->store, &digest, -1)) {
        /* The recipe's sha256 is already a full pin, so a failed download is left for the build to
         * report. */
        if (build->options->dry || !is_named_as_archive(pinned->place) ||
            pb_build_download(build, NULL, pinned->place, &digest) < 0)
            return pb_error_clear(), 0;
    }
    return describe_files(build, &digest, pin);
}

static pb_digest repacked_key(const pb_pinned_source *pinned)
{
    PB_AUTO_FREE char *text =
        pb_format("repacked %s %s %d", pinned->digest.text,
                  pb_json_text(pinned->pin, "files") ?: "", pinned->source->strip);
    return pb_digest_of_text(text);
}

/* A checksum in the recipe demands exactly those bytes. */
static bool may_be_repacked(const pb_pinned_source *pinned)
{
    return !*pinned->source->sha256.text && pb_source_is_extracted(pinned);
}

pb_digest pb_source_blob(const pb_build *build, const pb_pinned_source *pinned)
{
    if (!may_be_repacked(pinned) || pb_store_has_blob(&build->store, &pinned->digest, -1))
        return pinned->digest;
    pb_digest key = repacked_key(pinned), other;
    PB_AUTO_JSON json_t *record = pb_store_get_record(&build->store, &key);
    const char *text = pb_json_text(record, "stand_in");
    return text && pb_digest_parse(text, &other) == 0 &&
                   pb_store_has_blob(&build->store, &other, -1)
               ? other
               : pinned->digest;
}

/* Accepts a download with another checksum if its files are the same. The mismatch is the pending
 * error. */
static int accept_if_repacked(const pb_build *build, const pb_pinned_source *pinned,
                              const pb_digest *other)
{
    PB_AUTO_JSON json_t *found = json_object();
    pb_error *mismatch = pb_error_take();
    int result = describe_files(build, other, found);
    pb_error_raise(mismatch);
    PB_TRY(result);
    if (!pb_equal(pb_json_text(found, "files"), pb_json_text(pinned->pin, "files")) ||
        (!pinned->source->strip &&
         !pb_equal(pb_json_text(found, "top") ?: "", pb_json_text(pinned->pin, "top") ?: "")))
        return pb_hint("the files in it have changed too");
    if (!may_be_repacked(pinned))
        return pb_hint(
            "it holds the same files, so it was only repacked; give the recipe the new sha256");
    pb_error_clear();
    PB_AUTO_FREE char *url = pb_url_redact(pinned->place);
    pb_note("%s has been repacked, as %s, and holds the same files as the pinned archive", url,
            other->text);
    pb_digest key = repacked_key(pinned);
    PB_AUTO_JSON json_t *record = json_pack("{s:s}", "stand_in", other->text);
    return pb_store_put_record(&build->store, &key, record);
}

int pb_source_fetch_download(const pb_build *build, const char *owner,
                             const pb_pinned_source *pinned)
{
    pb_digest digest = pb_source_blob(build, pinned);
    owner = *pinned->source->sha256.text ? NULL : owner;
    if (!pb_json_text(pinned->pin, "files") || pb_store_has_blob(&build->store, &digest, -1) ||
        (build->options->offline && !pb_after(pinned->place, "file:")))
        return pb_build_download(build, owner, pinned->place, &digest);
    pb_download download = {pinned->place, build->store.blobs, .keeps_other = true};
    if (pb_download_run(&download, &digest) == 0)
        return 0;
    bool is_gone = pb_error_is(PB_ERROR_GONE);
    if (*download.other.text && accept_if_repacked(build, pinned, &download.other) == 0)
        return 0;
    return is_gone && owner ? pb_lock_hint_update(build->lock, owner) : -1;
}
