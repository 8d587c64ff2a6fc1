#include "fuzzing.h"

#include "oci/location.h"
#include "oci/manifest.h"

/* One object stands for the index, the manifest and the config. */
FUZZ(data, size)
{
    PB_AUTO(pb_buffer) text = {0};
    pb_buffer_add(&text, data, size);
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    pb_location_parse_base(pool, text.data, ".", &(pb_location){0});
    pb_location_parse_output(pool, text.data, &(pb_location){0});
    PB_AUTO(pb_image) image = {pb_json_parse(&text, "the manifest")};
    if (!image.config)
        return -1;
    pb_digest digest = {""};
    pb_index_choose_platform(image.config, PB_HOST_PLATFORM, &digest);
    pb_index_choose_tag(image.config, size % 2 ? "latest" : NULL, &digest);
    PB_TRY(pb_manifest_read_layers(image.config, &image));
    json_decref(pb_manifest_new(&digest, size, &image.layers));
    return 0;
}
