#include "oci/import.h"

#include "core/progress.h"
#include "oci/layer_reader.h"
#include "oci/manifest.h"
#include "source/unpack.h"

#include <archive_entry.h>

static int store_member(pb_archive *archive, const pb_store *store, pb_digest *digest)
{
    PB_AUTO(pb_new_blob) blob = {0};
    PB_TRY(pb_new_blob_open(&blob, store));
    PB_AUTO(pb_hasher) hasher = {0};
    char block[256 << 10];
    for (la_ssize_t size; (size = archive_read_data(archive, block, sizeof block));) {
        if (size < 0)
            return pb_archive_failure(archive);
        pb_hasher_add(&hasher, block, size);
        PB_TRY(pb_write_all(blob.fd, block, size, blob.path));
        pb_progress_advance(size);
    }
    *digest = pb_hasher_finish(&hasher);
    return pb_new_blob_commit(&blob, store, digest);
}

/* Stores each file, and notes under its name its digest, or the name that it links to. A rootfs
 * is stored whole, as the one member "data". */
static int store_members(const pb_location *location, const pb_store *store, json_t *members)
{
    PB_OWNED(pb_archive) *archive = archive_read_new();
    if (location->kind == PB_AT_ROOTFS) {
        archive_read_support_format_raw(archive);
    } else {
        archive_read_support_filter_all(archive);
        archive_read_support_format_tar(archive);
    }
    if (archive_read_open_filename(archive, location->path, 1 << 20) != ARCHIVE_OK)
        return pb_archive_failure(archive);
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (result < ARCHIVE_WARN)
            return pb_archive_failure(archive);
        PB_AUTO_FREE char *name = pb_path_inside(archive_entry_pathname(entry) ?: "..");
        const char *link = archive_entry_symlink(entry) ?: archive_entry_hardlink(entry);
        pb_digest digest;
        if (name && link) {
            pb_json_set_text(members, name, pb_after(link, "../") ?: pb_after(link, "./") ?: link);
        } else if (name && archive_entry_filetype(entry) == AE_IFREG) {
            PB_TRY(store_member(archive, store, &digest));
            pb_json_set_text(members, name, digest.text);
        }
    }
    return 0;
}

static int find_member(const json_t *members, const char *name, pb_digest *digest)
{
    const char *value = name ? pb_json_text(members, name) : NULL;
    if (value && pb_digest_parse(pb_json_text(members, value) ?: value, digest) == 0)
        return 0;
    return pb_fail("the archive has no %s; is it of the kind that its prefix says?",
                   name ?: "config");
}

static json_t *read_member(const json_t *members, const char *name, const pb_store *store)
{
    pb_digest digest;
    PB_AUTO(pb_buffer) text = {0};
    if (find_member(members, name, &digest) < 0 || pb_store_read_blob(store, &digest, &text) < 0)
        return NULL;
    return pb_json_parse(&text, name);
}

static int add_layer(pb_image *image, const json_t *members, const char *name,
                     const pb_store *store)
{
    pb_layer layer = {0};
    PB_TRY(find_member(members, name, &layer.digest));
    PB_TRY(pb_layer_examine(store, &layer));
    PB_PUSH(image->layers, layer);
    return 0;
}

static int describe_docker_archive(const json_t *members, const char *tag, const pb_store *store,
                                   pb_image *image)
{
    PB_AUTO_JSON json_t *entries = read_member(members, "manifest.json", store);
    if (!entries)
        return -1;
    const json_t *chosen =
        !tag && json_array_size(entries) == 1 ? json_array_get(entries, 0) : NULL;
    PB_AUTO_FREE char *tail = pb_format("/%s", tag ?: "");
    PB_JSON_EACH (entry, entries) {
        PB_AUTO(pb_strings) names = pb_json_to_strings(json_object_get(entry, "RepoTags"));
        PB_EACH (name, names)
            if (pb_equal(*name, tag) || pb_ends_with(*name, tail))
                chosen = entry;
    }
    if (!chosen)
        return pb_fail("name one of the archive's images, as docker-archive:FILE:NAME:TAG");
    if (!(image->config = read_member(members, pb_json_text(chosen, "Config"), store)))
        return -1;
    PB_JSON_EACH (name, json_object_get(chosen, "Layers"))
        PB_TRY(add_layer(image, members, json_string_value(name), store));
    return 0;
}

static int describe_rootfs(const json_t *members, const pb_store *store, pb_image *image)
{
    PB_TRY(add_layer(image, members, "data", store));
    image->config = pb_config_new(PB_HOST_PLATFORM);
    json_object_set_new(json_object_get(image->config, "rootfs"), "diff_ids",
                        json_pack("[s]", image->layers.items[0].diff_id.text));
    return 0;
}

static int import(const pb_location *location, const pb_store *store, pb_digest *manifest)
{
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "base", "reading %s", location->path);
    PB_AUTO_JSON json_t *members = json_object();
    PB_TRY(store_members(location, store, members));
    if (location->kind == PB_AT_OCI_ARCHIVE) {
        PB_AUTO_JSON json_t *index = read_member(members, "index.json", store);
        return index ? pb_index_choose_tag(index, location->tag, manifest) : -1;
    }
    PB_AUTO(pb_image) image = {0};
    PB_TRY(location->kind == PB_AT_ROOTFS
               ? describe_rootfs(members, store, &image)
               : describe_docker_archive(members, location->tag, store, &image));
    PB_AUTO_FREE char *config = pb_json_compact(image.config);
    pb_digest config_digest;
    PB_TRY(pb_store_put_bytes(store, config, strlen(config), &config_digest));
    PB_AUTO_JSON json_t *made = pb_manifest_new(&config_digest, strlen(config), &image.layers);
    PB_AUTO_FREE char *text = pb_json_compact(made);
    return pb_store_put_bytes(store, text, strlen(text), manifest);
}

int pb_import_image(const pb_location *location, const pb_store *store, bool again,
                    pb_digest *manifest)
{
    struct stat status;
    if (stat(location->path, &status) < 0)
        return pb_fail_errno("cannot read %s", location->path);
    PB_AUTO_FREE char *identity =
        pb_format("import %d %s %ju %ju %jd %jd.%ld", location->kind, location->tag ?: "",
                  (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                  (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    pb_digest key = pb_digest_of_text(identity);
    PB_AUTO_JSON json_t *known = again ? NULL : pb_store_get_record(store, &key);
    if (known && pb_descriptor_digest(known, manifest) == 0)
        return 0;
    PB_TRY(import(location, store, manifest));
    PB_AUTO_JSON json_t *record = json_pack("{s:s}", "digest", manifest->text);
    return pb_store_put_record(store, &key, record);
}
