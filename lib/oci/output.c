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

int pb_output_for_each_blob(pb_output_job *self, int (*work)(size_t index, void *self))
{
    return pb_parallel_for(self->blobs.count, PARALLEL_TRANSFERS, work, self);
}

pb_origin *pb_output_origin_of(const pb_finished_image *image, const pb_layer *blob)
{
    PB_EACH (remote, image->elsewhere)
        if (pb_digest_equal(&remote->digest, &blob->digest))
            return remote->origin;
    return image->base;
}

int pb_finished_image_seal(pb_finished_image *image, const json_t *config, pb_pool *pool)
{
    PB_AUTO_FREE char *text = pb_json_compact(config);
    image->config.size = (int64_t)strlen(text);
    PB_TRY(pb_store_put_bytes(image->store, text, strlen(text), &image->config.digest));
    PB_AUTO_JSON json_t *manifest =
        pb_manifest_new(&image->config.digest, strlen(text), &image->layers);
    PB_TRY(pb_origin_annotate_layers(image->base, image->base_layer_count, manifest));
    image->manifest = pb_pool_own(pool, pb_json_compact(manifest));
    return pb_store_put_bytes(image->store, image->manifest, strlen(image->manifest),
                              &image->digest);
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

int pb_output_write(const pb_location *output, const pb_finished_image *image)
{
    if (output->kind == PB_AT_FOLDER)
        return pb_fail_usage("local:DIR takes files, and no image; write oci:DIR");
    PB_AUTO(pb_output_job) self = {image, output->tag ?: "latest"};
    add_blob(&self, &image->config);
    PB_EACH (layer, image->layers)
        add_blob(&self, layer);
    if (output->kind == PB_AT_REGISTRY)
        return pb_output_to_registry(&self, output);
    add_blob(&self, &(pb_layer){.digest = image->digest, (int64_t)strlen(image->manifest)});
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
