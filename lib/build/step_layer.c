/* The layers of steps, as records hold them and as outputs take them. */
#include "build/context.h"
#include "core/progress.h"
#include "oci/layer_reader.h"

static json_t *layer_to_json(const pb_layer *layer)
{
    return json_pack("{s:s, s:s, s:I, s:s}", "diff_id", layer->diff_id.text, "digest",
                     layer->digest.text, "size", (json_int_t)layer->size, "compression",
                     pb_compression_name(layer->compression));
}

bool pb_layer_from_record(const pb_build *build, const json_t *stored, pb_layer *layer)
{
    layer->size = json_integer_value(json_object_get(stored, "size"));
    layer->compression = pb_equal(pb_json_text(stored, "compression"), "zstd") ? PB_ZSTD : PB_GZIP;
    return pb_digest_parse(pb_json_text(stored, "diff_id"), &layer->diff_id) == 0 &&
           pb_descriptor_digest(stored, &layer->digest) == 0 &&
           pb_store_has_blob(&build->store, &layer->digest, layer->size);
}

int pb_layer_convert(const pb_build *build, pb_layer *layer)
{
    pb_compression wanted = build->options->compression;
    if (layer->compression == wanted)
        return 0;
    PB_AUTO_FREE char *name =
        pb_format("blob " PB_KEY_FORMAT " %s %s", pb_compression_name(wanted), layer->diff_id.text);
    pb_digest key = pb_digest_of_text(name);
    PB_AUTO_JSON json_t *known = pb_store_get_record(&build->store, &key);
    pb_layer converted = {0};
    if (!pb_layer_from_record(build, known, &converted)) {
        PB_AUTO(pb_task) task;
        pb_task_begin(&task, "output", "compressing %.12s", pb_digest_hex(&layer->diff_id));
        PB_TRY(pb_origin_fetch_layer((pb_origin *)&build->origin, layer));
        PB_TRY(pb_layer_recompress(&build->store, layer, wanted, &converted));
        PB_AUTO_JSON json_t *record = layer_to_json(&converted);
        PB_TRY(pb_store_put_record(&build->store, &key, record));
    }
    *layer = converted;
    return 0;
}

int pb_step_layer(pb_step *step, pb_layer *layer)
{
    const json_t *stored = json_object_get(step->record, "layer");
    if (!stored)
        return 1;
    if (!pb_layer_from_record(step->build, stored, layer))
        return pb_fail("the layer of %s has left the cache; run the command again", step->name);
    return pb_layer_convert(step->build, layer);
}

int pb_step_keep_layer(pb_step *step, const pb_layer *layer, const char *tree)
{
    json_object_set_new(step->record, "layer", layer_to_json(layer));
    return tree ? pb_store_put_tree(&step->build->store, &layer->diff_id, tree) : 0;
}

int pb_step_keep_tree(pb_step *step, const char *tree)
{
    return pb_store_put_tree(&step->build->store, &step->id, tree);
}
