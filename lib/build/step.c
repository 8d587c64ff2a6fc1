#include "build/step.h"

#include "build/context.h"
#include "core/process.h"
#include "core/progress.h"
#include "oci/layer_reader.h"

/* Raise this when the same inputs would give another layer. */
#define KEY_FORMAT "1"

pb_step *pb_step_new(pb_build *build, const char *name, const pb_step_kind *kind,
                     const pb_steps *below, bool ships)
{
    pb_step *step = pb_alloc(sizeof *step);
    *step = (pb_step){build,
                      name,
                      kind,
                      .ships = ships,
                      .inputs = json_object(),
                      .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (below)
        pb_steps_extend(&step->below, below);
    pb_step_input(step, "the key format", KEY_FORMAT " " PB_ARCHITECTURE);
    pb_step_input(step, "SOURCE_DATE_EPOCH", "%jd", (intmax_t)build->epoch);
    PB_PUSH(build->steps, step);
    if (ships)
        PB_PUSH(build->shipped, step);
    return step;
}

void pb_step_free(pb_step *step)
{
    if (step->kind->release)
        step->kind->release(step->detail);
    pb_steps_release(&step->below);
    pb_strings_release(&step->trees);
    json_decref(step->inputs);
    json_decref(step->record);
    free(step);
}

void pb_step_input(pb_step *step, const char *name, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(value, format);
    PB_AUTO_JSON json_t *valid = json_string(name);
    pb_json_set_text(step->inputs, valid ? name : pb_digest_of_text(name).text, value);
}

/* As digests, since a value may be a secret and inputs are stored. */
void pb_step_input_env(pb_step *step, const pb_strings *env)
{
    PB_EACH (variable, *env) {
        PB_AUTO_FREE char *name =
            pb_format("the variable %.*s", (int)strcspn(*variable, "="), *variable);
        pb_step_input(step, name, "%s", pb_digest_of_text(*variable).text);
    }
}

void pb_steps_extend(pb_steps *steps, const pb_steps *more)
{
    PB_EACH (step, *more)
        PB_PUSH(*steps, *step);
}

void pb_steps_release(pb_steps *steps)
{
    free(steps->items);
    *steps = (pb_steps){0};
}

static json_t *layer_to_json(const pb_layer *layer)
{
    return json_pack("{s:s, s:s, s:I, s:s}", "diff_id", layer->diff_id.text, "digest",
                     layer->digest.text, "size", (json_int_t)layer->size, "compression",
                     pb_compression_name(layer->compression));
}

/* False unless the store still has the blob. */
static bool layer_from_json(const pb_store *store, const json_t *stored, pb_layer *layer)
{
    layer->size = json_integer_value(json_object_get(stored, "size"));
    layer->compression = pb_equal(pb_json_text(stored, "compression"), "zstd") ? PB_ZSTD : PB_GZIP;
    return pb_digest_parse(pb_json_text(stored, "diff_id"), &layer->diff_id) == 0 &&
           pb_descriptor_digest(stored, &layer->digest) == 0 &&
           pb_store_has_blob(store, &layer->digest, layer->size);
}

static void take_id_from_record(pb_step *step)
{
    const json_t *layer = json_object_get(step->record, "layer");
    PB_AUTO_JSON json_t *content = json_pack("[O?, O?]", json_object_get(layer, "diff_id"),
                                             json_object_get(step->record, "dpkg"));
    step->id = pb_json_digest(content);
}

static bool recall(pb_step *step)
{
    const pb_store *store = &step->build->store;
    PB_AUTO_JSON json_t *record = pb_store_get_record(store, &step->key);
    const json_t *layer = json_object_get(record, "layer");
    if (!json_is_object(record) || (layer && !layer_from_json(store, layer, &(pb_layer){0})))
        return false;
    step->record = PB_STEAL(record);
    step->status = PB_CACHED;
    take_id_from_record(step);
    return true;
}

int pb_step_describe(pb_step *step)
{
    PB_AUTO(pb_buffer) order = {0};
    PB_EACH (lower, step->below)
        pb_buffer_printf(&order, "%s ", (*lower)->name);
    pb_step_input(step, "the list of layers below", "%s", pb_buffer_text(&order));
    return step->kind->describe ? step->kind->describe(step) : 0;
}

int pb_step_look_up(pb_step *step)
{
    if (*step->id.text)
        return 0;
    PB_TRY(pb_step_describe(step));
    PB_EACH (lower, step->below) {
        PB_AUTO_FREE char *name = pb_format(PB_LAYER_INPUT "%s", (*lower)->name);
        pb_step_input(step, name, "%s", (*lower)->id.text);
    }
    step->key = pb_json_digest(step->inputs);
    if (step->ships) {
        recall(step);
    } else {
        step->id = step->key;
        step->status = pb_store_has_tree(&step->build->store, &step->id) ? PB_CACHED : PB_SKIPPED;
    }
    pb_error_clear();
    return 0;
}

static pb_digest history_key(const pb_step *step)
{
    const pb_recipe *recipe = step->build->recipe;
    PB_AUTO_FREE char *path = pb_path_absolute(recipe->lock_path);
    PB_AUTO_FREE char *text = pb_format("last inputs %s %s", step->name, path);
    return pb_digest_of_text(text);
}

json_t *pb_step_last_inputs(const pb_step *step)
{
    pb_digest key = history_key(step);
    return pb_store_get_record(&step->build->store, &key);
}

static int remember_inputs(const pb_step *step)
{
    PB_AUTO_JSON json_t *last = pb_step_last_inputs(step);
    pb_digest key = history_key(step);
    return json_equal(last, step->inputs)
               ? 0
               : pb_store_put_record(&step->build->store, &key, step->inputs);
}

/* The steps below are readied first, so that the time is this step's own. */
static int make(pb_step *step)
{
    const pb_store *store = &step->build->store;
    PB_AUTO(pb_strings) stack = {0};
    if (step->kind->fetch)
        PB_TRY(step->kind->fetch(step));
    PB_TRY(pb_steps_unpack(&step->below, &stack));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step->name, "waiting for another build");
    PB_AUTO_CLOSE int claim = pb_store_claim(store, &step->key);
    PB_TRY(claim);
    if (step->ships ? recall(step) : pb_store_has_tree(store, &step->id)) {
        step->status = PB_CACHED;
        return 0;
    }
    pb_progress_action("building", 0);
    pb_task_announce(&task);
    double began = pb_now();
    step->record = json_object();
    int result = step->kind->make(step);
    step->seconds = pb_now() - began;
    PB_TRY(result);
    if (step->ships) {
        PB_TRY(pb_store_put_record(store, &step->key, step->record));
        take_id_from_record(step);
    }
    step->status = PB_BUILT;
    json_int_t size =
        json_integer_value(json_object_get(json_object_get(step->record, "layer"), "size"));
    pb_note("built in %.1f s%s%s", step->seconds, size ? ", " : "",
            size ? pb_human_size(size).text : "");
    return 0;
}

static int identify(pb_step *step)
{
    if (*step->id.text)
        return 0;
    PB_EACH (lower, step->below)
        PB_TRY(pb_step_identify(*lower));
    PB_TRY(pb_step_look_up(step));
    if (!*step->id.text)
        PB_TRY(make(step));
    return remember_inputs(step);
}

static int unpack_own_layer(pb_step *step)
{
    const pb_store *store = &step->build->store;
    const json_t *stored = json_object_get(step->record, "layer");
    pb_layer layer;
    if (!stored)
        return 0;
    layer_from_json(store, stored, &layer);
    PB_TRY(pb_layer_unpack_into_store(store, &layer, step->name));
    pb_strings_take(&step->trees, pb_store_tree_path(store, &layer.diff_id));
    return 0;
}

static int unpack(pb_step *step)
{
    const pb_store *store = &step->build->store;
    PB_TRY(identify(step));
    if (step->unpacked)
        return 0;
    if (step->ships) {
        PB_TRY((step->kind->unpack ?: unpack_own_layer)(step));
    } else {
        if (!pb_store_has_tree(store, &step->id))
            PB_TRY(make(step));
        pb_strings_take(&step->trees, pb_store_tree_path(store, &step->id));
    }
    step->unpacked = true;
    return 0;
}

/* A step whose failure is only that of one below has no error of its own, and stays skipped. */
static int exclusively(pb_step *step, int (*work)(pb_step *))
{
    pthread_mutex_lock(&step->mutex);
    pb_error_clear();
    int result = step->status == PB_FAILED ? -1 : work(step);
    if (result < 0 && *pb_error_message()) {
        step->status = PB_FAILED;
        pb_error_attribute(step->name);
        step->build->exit_code = pb_error_report();
    }
    pthread_mutex_unlock(&step->mutex);
    return result;
}

int pb_step_identify(pb_step *step)
{
    return exclusively(step, identify);
}

int pb_steps_unpack(const pb_steps *steps, pb_strings *stack)
{
    PB_EACH (step, *steps) {
        PB_TRY(exclusively(*step, unpack));
        /* overlayfs refuses a folder twice; the upper place is the one that counts. */
        PB_EACH (tree, (*step)->trees) {
            pb_strings_remove(stack, *tree);
            pb_strings_add(stack, *tree);
        }
    }
    return 0;
}

int pb_layer_convert(const pb_build *build, pb_layer *layer)
{
    pb_compression wanted = build->options->compression;
    if (layer->compression == wanted)
        return 0;
    PB_AUTO_FREE char *name =
        pb_format("blob " KEY_FORMAT " %s %s", pb_compression_name(wanted), layer->diff_id.text);
    pb_digest key = pb_digest_of_text(name);
    PB_AUTO_JSON json_t *known = pb_store_get_record(&build->store, &key);
    pb_layer converted = {0};
    if (!layer_from_json(&build->store, known, &converted)) {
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
    if (!layer_from_json(&step->build->store, stored, layer))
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
