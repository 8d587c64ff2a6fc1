#include "solve/record.h"

#include "oci/manifest.h"

json_t *pb_layer_to_json(const pb_layer *layer)
{
    return json_pack("{s:s, s:s, s:I, s:s}", "diff_id", layer->diff_id.text, "digest",
                     layer->digest.text, "size", (json_int_t)layer->size, "compression",
                     pb_compression_name(layer->compression));
}

bool pb_layer_parse(const json_t *stored, pb_layer *layer)
{
    layer->size = json_integer_value(json_object_get(stored, "size"));
    layer->compression = pb_equal(pb_json_text(stored, "compression"), "zstd") ? PB_ZSTD : PB_GZIP;
    return stored && pb_digest_parse(pb_json_text(stored, "diff_id"), &layer->diff_id) == 0 &&
           pb_descriptor_digest(stored, &layer->digest) == 0;
}

bool pb_layer_from_record(const pb_store *store, const json_t *stored, pb_layer *layer)
{
    return pb_layer_parse(stored, layer) && pb_store_has_blob(store, &layer->digest, layer->size);
}
