#include "oci/origin.h"

#include "core/integrity_stamp.h"
#include "core/progress.h"
#include "oci/import.h"
#include "oci/layout_index.h"
#include "oci/mirrors.h"

enum { INDEX_DEPTH_LIMIT = 4 };

pb_registry *pb_origin_connect(pb_origin *origin, bool skip_tls_check)
{
    pb_registry_access access = {.skip_tls_check = skip_tls_check, origin->wait_budget};
    if (origin->location.kind == PB_AT_REGISTRY)
        origin->registry = pb_registry_new(&origin->location, access);
    return origin->registry;
}

/* A cache is read where it is written, so no mirror stands in for it. */
static int pull(pb_origin *origin, pb_pull request)
{
    request.store = origin->store;
    return origin->step ? pb_pull_from(origin->registry, &request)
                        : pb_pull_through_mirrors(origin->registry, &origin->location, &request);
}

int pb_origin_resolve(pb_origin *origin, pb_digest *digest)
{
    const pb_location *location = &origin->location;
    if (*location->digest.text) {
        *digest = location->digest;
        return 0;
    }
    if (origin->registry)
        return pull(origin, (pb_pull){.tag = location->tag ?: "latest", digest, true}) ? -1 : 0;
    if (location->kind != PB_AT_LAYOUT)
        return pb_import_image(location, origin->store, false, digest);
    PB_AUTO_FREE char *path = pb_path_join(location->path, "index.json");
    PB_AUTO_JSON json_t *index = pb_json_read(path);
    return index ? pb_index_choose_tag(index, location->tag, digest) : -1;
}

int pb_origin_find_tag(pb_origin *origin, pb_digest *digest)
{
    const pb_location *location = &origin->location;
    if (origin->registry)
        return pb_registry_pull_manifest(origin->registry, location->tag, origin->store, digest);
    return pb_layout_find_tag(location->path, location->tag, digest);
}

static int copy_from_layout(const pb_origin *origin, const pb_digest *digest)
{
    PB_AUTO_FREE char *path =
        pb_format("%s/blobs/sha256/%s", origin->location.path, pb_digest_hex(digest));
    pb_digest actual;
    if (pb_digest_of_file(path, &actual) < 0)
        return 1;
    if (!pb_digest_equal(&actual, digest))
        return pb_fail("%s is damaged: its content has the digest %s", path, actual.text);
    PB_AUTO_FREE char *target = pb_store_blob_path(origin->store, digest);
    PB_TRY(pb_file_link_or_copy(path, target));
    pb_file_stamp(target);
    return 0;
}

/* Returns 1, with the error set, if the origin lacks it. */
static int fetch_missing(pb_origin *origin, const pb_digest *digest, bool is_manifest)
{
    pb_digest wanted = *digest, unused;
    if (origin->registry && origin->offline)
        return pb_fail("%.19s is not in the cache, and --offline was given\n"
                       "  run `primusbuild fetch` on a host with network access",
                       digest->text);
    if (origin->registry)
        return pull(origin, (pb_pull){.digest = &wanted, is_manifest});
    if (origin->location.kind == PB_AT_LAYOUT)
        return copy_from_layout(origin, digest);
    PB_TRY(pb_import_image(&origin->location, origin->store, true, &unused));
    if (pb_store_has_blob(origin->store, digest, -1))
        return 0;
    return pb_fail("the file does not hold the pinned %.19s", digest->text), 1;
}

static int fetch(pb_origin *origin, const pb_digest *digest, bool is_manifest)
{
    int result = fetch_missing(origin, digest, is_manifest);
    if (result > 0)
        origin->gone = true;
    return result ? -1 : 0;
}

static json_t *read_document(pb_origin *origin, const pb_digest *digest, bool is_manifest)
{
    PB_AUTO(pb_buffer) text = {0};
    if ((!pb_store_has_blob(origin->store, digest, -1) && fetch(origin, digest, is_manifest) < 0) ||
        pb_store_read_blob(origin->store, digest, &text) < 0)
        return NULL;
    return pb_json_parse(&text, is_manifest ? "the manifest" : "the config");
}

static int load(pb_origin *origin, pb_digest digest, int depth, pb_image *image)
{
    PB_AUTO_JSON json_t *manifest = read_document(origin, &digest, true);
    if (!manifest)
        return -1;
    if (json_object_get(manifest, "manifests") && depth < INDEX_DEPTH_LIMIT) {
        PB_TRY(pb_index_choose_platform(manifest, origin->platform ?: PB_HOST_PLATFORM, &digest));
        return load(origin, digest, depth + 1, image);
    }
    origin->manifest = digest;
    if (pb_descriptor_digest(json_object_get(manifest, "config"), &digest) < 0)
        return pb_fail(
            "its manifest names no config; only OCI and Docker schema 2 images are read");
    if (!(image->config = read_document(origin, &digest, false)))
        return -1;
    const char *cpu = pb_json_text(image->config, "architecture");
    /* A tar of files does not say what it is for. */
    if (origin->platform && origin->location.kind != PB_AT_ROOTFS &&
        !pb_equal(cpu, origin->platform->cpu))
        return pb_fail("it is an image for %s, and %s is wanted", cpu ?: "no stated CPU",
                       origin->platform->name),
               pb_error_set_kind(PB_ERROR_OTHER_PLATFORM);
    return pb_manifest_read_layers(manifest, image);
}

int pb_origin_load(pb_origin *origin, const pb_digest *digest, pb_image *image)
{
    return load(origin, *digest, 0, image);
}

int pb_origin_annotate_layers(pb_origin *origin, size_t count, json_t *manifest)
{
    if (!count || !*origin->manifest.text)
        return 0;
    PB_AUTO_JSON json_t *own = read_document(origin, &origin->manifest, true);
    if (!own)
        return -1;
    PB_JSON_EACH (old, json_object_get(own, "layers")) {
        json_t *new = json_array_get(json_object_get(manifest, "layers"), old_index);
        json_t *annotations = json_object_get(old, "annotations");
        if (old_index < count && json_object_size(annotations) &&
            pb_equal(pb_json_text(old, "digest"), pb_json_text(new, "digest")))
            json_object_set(new, "annotations", annotations);
    }
    return 0;
}

int pb_origin_fetch_layer(pb_origin *origin, const pb_layer *layer)
{
    if (pb_store_has_blob(origin->store, &layer->digest, layer->size))
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, origin->step ?: "base", "pulling layer %.12s (%s)",
                  pb_digest_hex(&layer->digest), pb_human_size(layer->size).text);
    pb_task_announce(&task);
    pb_progress_action(NULL, layer->size);
    origin->fetched = true;
    if (fetch(origin, &layer->digest, false) == 0) {
        if (pb_store_has_blob(origin->store, &layer->digest, layer->size))
            return 0;
        (void)pb_fail("its manifest has a wrong size for the layer %.12s",
                      pb_digest_hex(&layer->digest));
    }
    origin->failed = true;
    return pb_context("%s", origin->location.text);
}
