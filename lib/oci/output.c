#include "oci/output_job.h"

#include "core/threads.h"
#include "core/user_files.h"

enum { PARALLEL_TRANSFERS = 4 };

static void pb_output_job_release(pb_output_job *self)
{
    free(self->blobs.items);
    pb_registry_cleanup(&self->registry);
}

static void add_blob(pb_output_job *self, const pb_layer *blob)
{
    PB_EACH (known, self->blobs)
        if (pb_digest_equal(&known->digest, &blob->digest))
            return;
    PB_PUSH(self->blobs, *blob);
}

/* A registry takes manifests in another way than blobs. */
static void add_blobs(pb_output_job *self, const pb_finished_image *image, bool with_manifests)
{
    PB_EACH (part, image->parts)
        add_blobs(self, part, with_manifests);
    if (!image->parts.count)
        add_blob(self, &image->config);
    PB_EACH (layer, image->layers)
        add_blob(self, layer);
    if (with_manifests)
        add_blob(self, &(pb_layer){.digest = image->digest, (int64_t)strlen(image->manifest)});
}

const char *pb_output_media_type(const pb_finished_image *image)
{
    return image->parts.count ? PB_INDEX_TYPE : PB_MANIFEST_TYPE;
}

static json_t *descriptor_of(const pb_finished_image *image)
{
    return pb_descriptor_new(pb_output_media_type(image), &image->digest,
                             (json_int_t)strlen(image->manifest));
}

json_t *pb_output_entry_new(const pb_finished_image *image, const char *tag)
{
    json_t *entry = descriptor_of(image);
    json_object_set_new(entry, "annotations", json_pack("{s:s}", PB_TAG_ANNOTATION, tag));
    return entry;
}

int pb_output_for_each_blob(pb_output_job *self, int (*work)(size_t index, void *self))
{
    return pb_parallel_for(self->blobs.count, PARALLEL_TRANSFERS, work, self);
}

pb_origin *pb_output_origin_of(const pb_finished_image *image, const pb_layer *blob)
{
    PB_EACH (part, image->parts)
        PB_EACH (layer, part->layers)
            if (pb_digest_equal(&layer->digest, &blob->digest))
                return pb_output_origin_of(part, blob);
    PB_EACH (remote, image->elsewhere)
        if (pb_digest_equal(&remote->digest, &blob->digest))
            return remote->origin;
    return image->base;
}

int pb_finished_image_finalize(pb_finished_image *image, const json_t *config, pb_pool *pool)
{
    PB_AUTO_FREE char *text = pb_json_compact(config);
    image->cpu = pb_json_text(config, "architecture");
    image->variant = pb_json_text(config, "variant");
    image->config.size = (int64_t)strlen(text);
    PB_TRY(pb_store_put_bytes(image->store, text, strlen(text), &image->config.digest));
    PB_AUTO_JSON json_t *manifest =
        pb_manifest_new(&image->config.digest, strlen(text), &image->layers);
    PB_TRY(pb_origin_annotate_layers(image->base, image->base_layer_count, manifest));
    image->manifest = pb_pool_own(pool, pb_json_compact(manifest));
    return pb_store_put_bytes(image->store, image->manifest, strlen(image->manifest),
                              &image->digest);
}

int pb_finished_index_finalize(pb_finished_image *index, pb_finished_image *parts, size_t count,
                               pb_pool *pool)
{
    *index = (pb_finished_image){parts->name, .base = parts->base, parts->store,
                                 parts->skip_tls_check, .parts = {parts, count}};
    json_t *entries = json_array();
    PB_EACH (part, index->parts) {
        json_t *entry = descriptor_of(part);
        json_object_set_new(entry, "platform",
                            json_pack("{s:s, s:s, s:s*}", "architecture", part->cpu, "os", "linux",
                                      "variant", part->variant));
        json_array_append_new(entries, entry);
    }
    PB_AUTO_JSON json_t *document = json_pack("{s:i, s:s, s:o}", "schemaVersion", 2, "mediaType",
                                              PB_INDEX_TYPE, "manifests", entries);
    index->manifest = pb_pool_own(pool, pb_json_compact(document));
    return pb_store_put_bytes(index->store, index->manifest, strlen(index->manifest),
                              &index->digest);
}

int pb_output_fetch_blob(size_t index, void *context)
{
    const pb_output_job *self = context;
    const pb_layer *blob = &self->blobs.items[index];
    return pb_origin_fetch_layer(pb_output_origin_of(self->image, blob), blob);
}

int pb_output_check(const pb_location *output)
{
    const char *path = output->path;
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return 0;
    if (output->kind == PB_AT_FOLDER)
        return S_ISDIR(status.st_mode)
                   ? 0
                   : pb_fail_usage("%s exists and is not a folder; name another output", path);
    if (output->kind != PB_AT_LAYOUT && !S_ISREG(status.st_mode))
        return pb_fail_usage("%s exists and is not a plain file; name another output", path);
    if (output->kind == PB_AT_LAYOUT && !pb_is_layout(path) && !pb_directory_is_empty(path))
        return pb_fail_usage("%s exists and is not an OCI layout; name another output", path);
    return 0;
}

/* The images of an index get no tag, so the tag moves only when all of them are there. */
static int push(const pb_location *output, const pb_finished_image *image, const char *reference)
{
    PB_EACH (part, image->parts)
        PB_TRY(push(output, part, part->digest.text));
    PB_AUTO(pb_output_job) self = {image, reference};
    if (!image->parts.count)
        add_blobs(&self, image, false);
    return pb_output_to_registry(&self, output);
}

int pb_output_write(const pb_location *output, const pb_finished_image *image)
{
    if (output->kind == PB_AT_FOLDER)
        return pb_fail_usage("local:DIR takes files, and no image; write oci:DIR");
    if (output->kind == PB_AT_REGISTRY)
        return push(output, image, output->tag ?: "latest");
    PB_AUTO(pb_output_job) self = {image, output->tag ?: "latest"};
    add_blobs(&self, image, true);
    PB_TRY(pb_user_make_parent(output->path));
    return output->kind == PB_AT_LAYOUT ? pb_output_to_layout(&self, output->path)
                                        : pb_output_to_archive(&self, output);
}

int pb_output_send_layers(const pb_location *registry, const pb_finished_image *image)
{
    PB_AUTO(pb_output_job) self = {image};
    PB_EACH (layer, image->layers)
        add_blob(&self, layer);
    return pb_output_blobs_to_registry(&self, registry);
}
