#include "named_image.h"

#include "oci/image_scan.h"
#include "sandbox/ids.h"

int pb_named_image_open(pb_named_image *self, const pb_build_options *options, const char *name)
{
    *self = (pb_named_image){pb_pool_new(),
                             .origin = {.store = &self->store,
                                        .offline = options->offline,
                                        .step = "image",
                                        .platform = pb_platform_find(options->platform ?: "")}};
    PB_TRY(pb_location_parse_base(self->pool, name, ".", &self->origin.location));
    PB_TRY(pb_store_open(&self->store, options->cache_dir, pb_ids_mode()));
    pb_origin_connect(&self->origin, options->skip_tls_check);
    return 0;
}

void pb_named_image_release(pb_named_image *self)
{
    pb_registry_cleanup(&self->origin.registry);
    pb_store_release(&self->store);
    pb_pool_cleanup(&self->pool);
}

int pb_scan_named_image(const pb_scan *scan, const pb_build_options *options, const char *name)
{
    PB_AUTO(pb_named_image) image = {0};
    PB_TRY(pb_named_image_open(&image, options, name));
    return pb_scan_image(scan, &image.origin) < 0 ? pb_context("%s", name) : 0;
}
