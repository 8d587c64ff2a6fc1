/* The layers of steps: storing them in cache entries, and converting them for outputs. */
#include "build/context.h"
#include "build/shared_cache.h"
#include "core/progress.h"
#include "oci/layer_reader.h"
#include "oci/layer_split.h"

int pb_layer_convert(const pb_build *build, pb_layer *layer)
{
    pb_compression wanted = build->options->compression;
    if (layer->compression == wanted)
        return 0;
    PB_AUTO_FREE char *name =
        pb_format("blob 1 %s %s", pb_compression_name(wanted), layer->diff_id.text);
    pb_digest key = pb_digest_of_text(name);
    PB_AUTO_JSON json_t *known = pb_store_get_record(&build->store, &key);
    pb_layer converted = {0};
    if (!pb_layer_from_record(&build->store, known, &converted)) {
        PB_AUTO(pb_task) task;
        pb_task_begin(&task, "output", "compressing %.12s", pb_digest_hex(&layer->diff_id));
        PB_TRY(pb_origin_fetch_layer(build->base->origin, layer));
        PB_TRY(pb_layer_recompress(&build->store, layer, wanted, &converted));
        PB_AUTO_JSON json_t *record = pb_layer_to_json(&converted);
        PB_TRY(pb_store_put_record(&build->store, &key, record));
    }
    *layer = converted;
    return 0;
}

static int split(pb_step *step, const pb_layer *whole, pb_layers *layers)
{
    const pb_build *build = step->build;
    int64_t limit = build->options->max_layer_size;
    pb_digest key = pb_digest_of_text(
        pb_build_text(build, "parts 1 %jd %s", (intmax_t)limit, whole->digest.text));
    PB_AUTO_JSON json_t *known = pb_store_get_record(&build->store, &key);
    size_t first = layers->count;
    pb_layer part;
    PB_JSON_EACH (stored, known)
        if (pb_layer_from_record(&build->store, stored, &part))
            PB_PUSH(*layers, part);
    if (layers->count > first && layers->count - first == json_array_size(known))
        return 0;
    layers->count = first;
    PB_TRY(pb_shared_cache_fetch(step, whole));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step->name, "splitting its layer");
    if (pb_layer_split(&build->store, whole, limit, layers) < 0)
        return pb_error_attribute(step->name);
    PB_AUTO_JSON json_t *record = json_array();
    for (size_t i = first; i < layers->count; i++)
        json_array_append_new(record, pb_layer_to_json(&layers->items[i]));
    return pb_store_put_record(&build->store, &key, record);
}

int pb_step_add_layer(pb_step *step, const json_t *stored, pb_layers *layers)
{
    const pb_build_options *options = step->build->options;
    pb_layer layer;
    if (!pb_layer_from_record(&step->build->store, stored, &layer) && !step->source)
        return pb_fail("the layer of %s has left the cache; run the command again", step->name);
    if (layer.compression != options->compression)
        PB_TRY(pb_shared_cache_fetch(step, &layer) ?: pb_layer_convert(step->build, &layer));
    if (options->max_layer_size && layer.size > options->max_layer_size)
        return split(step, &layer, layers);
    PB_PUSH(*layers, layer);
    return 0;
}

int pb_step_layers(pb_step *step, pb_layers *layers)
{
    PB_AUTO_JSON json_t *all = pb_record_layers(step->record);
    PB_JSON_EACH (stored, all)
        PB_TRY(pb_step_add_layer(step, stored, layers));
    return 0;
}

/* The part's layer is downloaded, because the step that it belongs to is not from a shared
 * cache. */
int pb_part_obtain(pb_step *part)
{
    pb_layer layer;
    if (pb_step_identify(part) < 0)
        return -1;
    PB_AUTO(pb_strings) unused = {0};
    PB_TRY(pb_steps_unpack(&(pb_steps){&part, 1}, &unused));
    if (pb_record_layer(part->record, &layer))
        PB_TRY(pb_shared_cache_fetch(part, &layer));
    part->solver->policy->deliver(part);
    return 0;
}

int pb_step_open_layer(pb_step *step, uint64_t bytes, pb_layer_writer **writer)
{
    const pb_build *build = step->build;
    const pb_build_options *options = build->options;
    pb_progress_action("packing", bytes);
    PB_TRY(pb_layer_writer_open(writer, &build->store, options->compression, build->epoch));
    bool may_be_split = options->max_layer_size && (int64_t)bytes > options->max_layer_size;
    PB_EACH (output, build->outputs)
        if (output->kind == PB_AT_REGISTRY && bytes >= PB_EARLY_UPLOAD_SIZE && !may_be_split &&
            !options->dry && !options->offline && !step->upload && pb_step_is_in_image(step))
            step->upload = pb_early_upload_start(output, options->skip_tls_check,
                                                 pb_layer_writer_path(*writer));
    return 0;
}

int pb_step_keep_layer(pb_step *step, const pb_layer *layer, const char *tree)
{
    if (step->upload)
        pb_early_upload_finish(step->upload, &layer->digest);
    pb_record_set(step->record, &pb_field_layer, pb_layer_to_json(layer));
    return tree ? pb_store_put_tree(&step->build->store, &layer->diff_id, tree) : 0;
}

int pb_step_keep_tree(pb_step *step, const char *tree)
{
    return pb_store_put_tree(&step->build->store, &step->tree, tree);
}
