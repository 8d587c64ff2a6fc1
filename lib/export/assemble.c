#include "export/assemble.h"

#include "build/component/build_record.h"
#include "build/config.h"
#include "build/stack/gpu_stack.h"

/* Runtimes refuse a history whose count of layers is not the manifest's. */
static json_t *base_history(const pb_build *build)
{
    const json_t *inherited = json_object_get(build->base->image.config, "history");
    size_t layers = 0;
    PB_JSON_EACH (entry, inherited)
        layers += !json_is_true(json_object_get(entry, "empty_layer"));
    if (json_is_array(inherited) && layers == build->base->image.layers.count)
        return json_deep_copy(inherited);
    json_t *history = json_array();
    for (size_t i = 0; i < build->base->image.layers.count; i++)
        json_array_append_new(history, json_pack("{s:s}", "created_by", "the base"));
    return history;
}

static int add_dockerfile_layers(const pb_base *base, pb_image *image, json_t *history,
                                 const char *created)
{
    pb_step **next = base->steps.items;
    PB_JSON_EACH (written, base->history) {
        size_t before = image->layers.count;
        if (!json_object_get(written, "empty_layer"))
            PB_TRY(pb_step_layers(*next++, &image->layers));
        do {
            json_t *entry = json_copy(written);
            pb_json_set_text(entry, "created", created);
            if (before == image->layers.count)
                json_object_set_new(entry, "empty_layer", json_true());
            json_array_append_new(history, entry);
        } while (++before < image->layers.count);
    }
    return 0;
}

static int add_step_layers(pb_step *step, pb_image *image, json_t *history, const char *created)
{
    PB_AUTO_JSON json_t *all = pb_record_layers(step->record);
    PB_JSON_EACH (stored, all) {
        size_t before = image->layers.count;
        PB_TRY(pb_step_add_layer(step, stored, &image->layers));
        for (; before < image->layers.count; before++)
            json_array_append_new(history, json_pack("{s:s, s:s+, s:s*}", "created", created,
                                                     "created_by", "primusbuild: ", step->name,
                                                     "comment", pb_json_text(stored, "name")));
    }
    return 0;
}

static int add_layers(pb_build *build, pb_image *image, json_t *history, const char *created)
{
    PB_EACH (layer, build->base->image.layers) {
        PB_PUSH(image->layers, *layer);
        if (layer->compression == PB_UNCOMPRESSED && !build->base->origin->registry)
            PB_TRY(pb_layer_convert(build, &image->layers.items[image->layers.count - 1]));
    }
    PB_TRY(add_dockerfile_layers(build->base, image, history, created));
    PB_EACH (step, build->shipped)
        PB_TRY(add_step_layers(*step, image, history, created));
    return 0;
}

int pb_config_assemble(pb_build *build, pb_image *image)
{
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(build, &settings));
    PB_AUTO_JSON json_t *record = pb_build_record(build);
    pb_gpu_stack_summarise(build, record);
    PB_AUTO_FREE char *label = pb_json_compact(record);
    if (pb_config_has_build_record(build))
        pb_json_set_text(json_object_get(settings, "Labels"), PB_RECORD_LABEL, label);
    /* An image that is built on this one takes this as the time of its newest file. */
    json_int_t latest =
        json_integer_value(pb_record_get(build->shipped.items[0]->record, &pb_field_time));
    pb_time_text created = pb_utc_time(latest ?: build->epoch);
    PB_AUTO_JSON json_t *history = base_history(build);
    PB_TRY(add_layers(build, image, history, created.text));
    json_t *diff_ids = json_array();
    PB_EACH (layer, image->layers)
        json_array_append_new(diff_ids, json_string(layer->diff_id.text));
    image->config = json_pack("{s:s, s:s, s:O*, s:s, s:O, s:O, s:{s:s, s:o}}", "architecture",
                              build->platform->cpu, "os", "linux", "variant",
                              json_object_get(build->base->image.config, "variant"), "created",
                              created.text, "config", settings, "history", history, "rootfs",
                              "type", "layers", "diff_ids", diff_ids);
    if (build->recipe->dockerfile)
        pb_json_set_text(image->config, "author",
                         pb_json_text(build->base->image.config, "author"));
    return 0;
}
