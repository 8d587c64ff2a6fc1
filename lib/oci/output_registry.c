#include "oci/output_job.h"

#include "core/progress.h"

static const char *repository_to_mount(const pb_location *from, const pb_location *to)
{
    return pb_equal(from->host, to->host) && !pb_equal(from->repository, to->repository)
               ? from->repository
               : NULL;
}

static int push_blob(size_t index, void *context)
{
    const pb_output_job *self = context;
    const pb_layer *blob = &self->blobs.items[index];
    bool of_base = false;
    for (size_t i = 0; i < self->image->base_layer_count; i++)
        of_base |= pb_digest_equal(&self->image->layers.items[i].digest, &blob->digest);
    /* A token is for one repository to mount from, so a cache's blob gets a session of its own. */
    const pb_origin *origin = pb_output_origin_of(self->image, blob);
    const char *cache = origin->step ? repository_to_mount(&origin->location, self->output) : NULL;
    PB_OWNED(pb_registry) *own =
        cache ? pb_registry_new(self->output,
                                (pb_registry_access){true, cache, self->image->skip_tls_check,
                                                     self->image->wait_budget})
              : NULL;
    PB_AUTO_FREE char *upload = NULL;
    PB_TRY(pb_registry_begin_upload(own ?: self->registry, &blob->digest,
                                    cache
                                        ?: of_base ? self->mount_from
                                                   : NULL,
                                    &upload));
    if (!upload)
        return 0;
    PB_TRY(pb_output_fetch_blob(index, context));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "output", "pushing %.12s", pb_digest_hex(&blob->digest));
    pb_progress_action(NULL, blob->size);
    if (pb_registry_upload_blob(self->registry, upload, &blob->digest, self->image->store) == 0)
        return 0;
    pb_store_check_blob(self->image->store, &blob->digest); /* a damaged blob is a likely cause */
    return -1;
}

static int connect_to(pb_output_job *self, const pb_location *output)
{
    self->output = output;
    self->mount_from = repository_to_mount(&self->image->base->location, output);
    self->registry = pb_registry_new(output, (pb_registry_access){true, self->mount_from,
                                                                  self->image->skip_tls_check,
                                                                  self->image->wait_budget});
    PB_AUTO_FREE char *reachable = NULL;
    return pb_registry_url(self->registry, &reachable, "%s", "");
}

int pb_output_blobs_to_registry(pb_output_job *self, const pb_location *output)
{
    return connect_to(self, output) ?: pb_output_for_each_blob(self, push_blob);
}

int pb_output_to_registry(pb_output_job *self, const pb_location *output)
{
    PB_TRY(connect_to(self, output));
    if (!self->image->repairs &&
        pb_registry_has_manifest(self->registry, self->tag, &self->image->digest))
        return 0;
    PB_TRY(pb_output_for_each_blob(self, push_blob));
    return pb_registry_push_manifest(self->registry, self->tag, pb_output_media_type(self->image),
                                     self->image->manifest);
}
