#include "oci/output_job.h"

#include "core/progress.h"

static int push_blob(size_t index, void *context)
{
    const pb_output_job *self = context;
    const pb_layer *blob = &self->blobs.items[index];
    bool of_base = false;
    for (size_t i = 0; i < self->image->base_layer_count; i++)
        of_base |= pb_digest_equal(&self->image->layers.items[i].digest, &blob->digest);
    PB_AUTO_FREE char *upload = NULL;
    PB_TRY(pb_registry_offer_blob(self->registry, &blob->digest, of_base ? self->mount_from : NULL,
                                  &upload));
    if (!upload)
        return 0;
    PB_TRY(pb_output_fetch_blob(index, context));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "output", "pushing %.12s", pb_digest_hex(&blob->digest));
    pb_progress_action(NULL, blob->size);
    return pb_registry_upload_blob(self->registry, upload, &blob->digest, self->image->store);
}

int pb_output_to_registry(pb_output_job *self, const pb_location *output)
{
    const pb_location *base = &self->image->base->location;
    if (pb_equal(base->host, output->host) && !pb_equal(base->repository, output->repository))
        self->mount_from = base->repository;
    self->registry = pb_registry_new(
        output, (pb_registry_access){true, self->mount_from, self->image->skip_tls_check});
    PB_AUTO_FREE char *reachable = NULL;
    PB_TRY(pb_registry_url(self->registry, &reachable, "%s", ""));
    if (pb_registry_has_manifest(self->registry, self->tag, &self->image->digest))
        return 0;
    PB_TRY(pb_output_for_each_blob(self, push_blob));
    return pb_registry_push_manifest(self->registry, self->tag, self->image->manifest);
}
