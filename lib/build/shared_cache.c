#include "build/shared_cache.h"

#include "core/progress.h"
#include "oci/layer_reader.h"
#include "oci/layer_writer.h"
#include "oci/output.h"

#define ENTRY_KEY "primusbuild.cache"

enum { ENTRY_FORMAT = 1, LONGEST_PREFIX = 63 };

static int add_cache(pb_build *build, const char *text, bool is_written)
{
    pb_shared_cache *cache = PB_POOL_NEW(build->pool, pb_shared_cache);
    pb_location *location = &cache->origin.location;
    if (!pb_after(text, "oci:") && !pb_after(text, "docker://"))
        return pb_fail_usage("\"%s\" is no cache; write oci:DIR or docker://HOST/REPOSITORY", text);
    PB_TRY(pb_location_parse_output(build->pool, text, location));
    if (strlen(location->tag ?: "") > LONGEST_PREFIX)
        return pb_fail_usage("a cache's tag has at most %d characters", LONGEST_PREFIX);
    if (location->kind == PB_AT_REGISTRY && build->options->offline)
        return pb_fail_usage("--offline cannot use the cache %s; leave out one of them", text);
    if (location->path)
        pb_strings_add(&build->own_files, location->path);
    /* Under Slurm the cache carries the results, so the build never gives up on a slow one. */
    if (!pb_build_is_on_slurm(build))
        cache->origin.wait_budget = pb_wait_budget_for(location->host ?: location->path);
    pb_origin_connect(&cache->origin, build->options->skip_tls_check);
    cache->origin.store = &build->store;
    cache->is_written = is_written;
    PB_PUSH(build->caches, cache);
    return is_written ? pb_output_check(location) : 0;
}

int pb_shared_caches_open(pb_build *build)
{
    const pb_build_options *options = build->options;
    PB_EACH (text, options->cache_from)
        PB_TRY(add_cache(build, *text, false));
    PB_EACH (text, options->cache_to) {
        PB_TRY(add_cache(build, *text, true));
        if (pb_build_is_on_slurm(build) && !pb_strings_has(&options->cache_from, *text))
            PB_TRY(add_cache(build, *text, false));
    }
    return 0;
}

void pb_shared_caches_release(pb_build *build)
{
    PB_EACH (cache, build->caches)
        pb_registry_cleanup(&(*cache)->origin.registry);
    free(build->caches.items);
}

static void warn(const pb_location *location, const char *consequence)
{
    pb_say("cache: warning: %s: %s\n  %s", location->text, pb_error_message(), consequence);
    pb_error_clear();
}

static pb_location entry_in(const pb_build *build, const pb_shared_cache *cache,
                            const pb_digest *key)
{
    pb_location location = cache->origin.location;
    location.tag = pb_build_text(build, "%s-%s", location.tag ?: "step", pb_digest_hex(key));
    return location;
}

/* ECR and Google refuse a manifest with no layers, so such an entry gets an empty tar. */
static const char empty_tar[1024];

static bool has_layers_of(const pb_image *image, const json_t *record)
{
    PB_AUTO_JSON json_t *all = pb_record_layers(record);
    pb_digest filler = pb_digest_of(empty_tar, sizeof empty_tar);
    if (!json_array_size(all) && image->layers.count == 1)
        return pb_digest_equal(&image->layers.items[0].diff_id, &filler);
    if (json_array_size(all) != image->layers.count)
        return false;
    pb_layer layer;
    PB_JSON_EACH (stored, all)
        if (!pb_layer_parse(stored, &layer) ||
            !pb_digest_equal(&layer.digest, &image->layers.items[stored_index].digest))
            return false;
    return true;
}

static int read_entry(pb_origin *origin, const pb_digest *digest, const pb_digest *key,
                      json_t **record)
{
    PB_AUTO(pb_image) image = {0};
    PB_TRY(pb_origin_load(origin, digest, &image));
    const json_t *entry = json_object_get(image.config, ENTRY_KEY);
    json_t *found = json_object_get(entry, "record");
    if (json_integer_value(json_object_get(entry, "cache")) != ENTRY_FORMAT ||
        !pb_equal(pb_json_text(entry, "key"), key->text) || !json_is_object(found) ||
        !has_layers_of(&image, found))
        return pb_fail("%s is no entry of format %d for its key", origin->location.tag,
                       ENTRY_FORMAT);
    *record = json_incref(found);
    return 0;
}

static json_t *find(const pb_step *step, const pb_digest *key, pb_origin **source)
{
    const pb_build *build = step->build;
    PB_EACH (each, build->caches) {
        pb_shared_cache *cache = *each;
        if (cache->is_written || cache->is_down)
            continue;
        pb_origin *origin = *source = PB_POOL_NEW(build->pool, pb_origin);
        *origin = (pb_origin){entry_in(build, cache, key), &build->store,
                              .registry = cache->origin.registry, .step = step->name};
        pb_digest digest;
        json_t *record = NULL;
        int result = pb_origin_find_tag(origin, &digest);
        if (result < 0 && !atomic_exchange(&cache->is_down, true))
            warn(&origin->location, "the build goes on without this cache");
        if (result == 0 && read_entry(origin, &digest, key, &record) < 0)
            warn(&origin->location, "this entry is passed over");
        pb_error_clear();
        if (record)
            return record;
    }
    return *source = NULL, NULL;
}

json_t *pb_shared_cache_find(pb_step *step, const pb_digest *key)
{
    return pb_strings_has(&step->build->options->distrusted, step->key.text)
               ? NULL
               : find(step, key, &step->source);
}

int pb_shared_cache_failure(pb_step *step)
{
    if (step->source && step->source->failed) {
        pb_say("%s: warning: %s", step->name, pb_error_message());
        pb_error_clear();
    }
    return -1;
}

int pb_shared_cache_fetch(pb_step *step, const pb_layer *layer)
{
    return step->source && pb_origin_fetch_layer(step->source, layer) < 0
               ? pb_shared_cache_failure(step)
               : 0;
}

bool pb_shared_cache_distrust_lost(pb_build *build, pb_strings *distrusted)
{
    size_t before = distrusted->count;
    PB_AUTO(pb_steps) all = {0};
    pb_steps_extend(&all, &build->steps);
    pb_steps_extend(&all, &build->parts);
    PB_EACH (step, all)
        if ((*step)->source && (*step)->source->failed && !build->solver.exit_code) {
            if (*pb_error_message())
                pb_say("cache: warning: %s", pb_error_message());
            pb_error_clear();
            pb_say("%s: warning: the shared cache has lost its layer, so it is built again",
                   (*step)->name);
            pb_strings_add(distrusted, (*step)->key.text);
            if ((*step)->draft)
                pb_strings_add(distrusted, (*step)->draft->key.text);
        }
    return distrusted->count > before;
}

static int add_empty_layer(pb_build *build, pb_layers *layers)
{
    pb_layer plain = {.size = sizeof empty_tar};
    PB_TRY(pb_store_put_bytes(&build->store, empty_tar, sizeof empty_tar, &plain.digest));
    plain.diff_id = plain.digest;
    PB_POOL_LIST(build->pool, *layers, 1);
    return pb_layer_recompress(&build->store, &plain, PB_GZIP, layers->items);
}

static int write_entry(const pb_step *step, const pb_location *location, const pb_digest *key,
                       json_t *record, pb_origin *source, pb_wait_budget *wait_budget)
{
    pb_build *build = step->build;
    PB_AUTO_JSON json_t *config = pb_config_new(step->platform);
    json_object_set_new(
        config, ENTRY_KEY,
        json_pack("{s:i, s:s, s:O}", "cache", ENTRY_FORMAT, "key", key->text, "record", record));
    pb_origin beside = {.store = &build->store, .step = step->name};
    PB_EACH (output, build->outputs)
        if (!source && pb_equal(output->host, location->host)) {
            beside.location = *output;
            source = &beside;
        }
    pb_finished_image image = {.base = build->base->origin,
                               &build->store,
                               build->options->skip_tls_check,
                               .repairs = step->status == PB_BUILT,
                               wait_budget};
    PB_AUTO_JSON json_t *all = pb_record_layers(record);
    PB_POOL_LIST(build->pool, image.layers, json_array_size(all));
    PB_POOL_LIST(build->pool, image.elsewhere, source ? json_array_size(all) : 0);
    PB_JSON_EACH (stored, all) {
        pb_layer *layer = &image.layers.items[stored_index];
        pb_layer_parse(stored, layer);
        if (source)
            image.elsewhere.items[stored_index] = (pb_remote_blob){layer->digest, source};
    }
    if (!image.layers.count)
        PB_TRY(add_empty_layer(build, &image.layers));
    PB_EACH (layer, image.layers)
        json_array_append_new(json_object_get(json_object_get(config, "rootfs"), "diff_ids"),
                              json_string(layer->diff_id.text));
    return pb_finished_image_finalize(&image, config, build->pool)
               ?: pb_output_write(location, &image);
}

static bool publish(const pb_step *step, const pb_digest *key, json_t *record, pb_origin *source)
{
    bool everywhere = true;
    PB_EACH (each, step->build->caches) {
        pb_shared_cache *cache = *each;
        pb_location location = entry_in(step->build, cache, key);
        if (!cache->is_written || (source && pb_equal(source->location.text, location.text)))
            continue;
        PB_AUTO(pb_task) task;
        pb_task_begin(&task, step->name, "publishing");
        if (write_entry(step, &location, key, record, source, cache->origin.wait_budget) == 0)
            continue;
        everywhere = false;
        if (!atomic_exchange(&cache->is_down, true))
            warn(&location, "what cannot be published stays in the local cache");
        pb_error_clear();
    }
    return everywhere;
}

bool pb_shared_cache_publish(pb_step *step)
{
    return !step->record || publish(step, &step->key, step->record, step->source);
}

json_t *pb_shared_cache_find_facts(const pb_step *step, const pb_digest *key)
{
    pb_origin *unused;
    return find(step, key, &unused);
}

void pb_shared_cache_publish_facts(const pb_step *step, const pb_digest *key, json_t *facts)
{
    publish(step, key, facts, NULL);
}

static pb_digest compilers_key(const pb_step *step)
{
    return pb_digest_of_text(pb_build_text(step->build, "ccache %s %s %s", step->platform->cpu,
                                           step->build->recipe->name.text, step->name));
}

void pb_shared_cache_fetch_compilers(const pb_step *step)
{
    const pb_store *store = &step->build->store;
    PB_AUTO_FREE char *dir = pb_store_ccache_path(store, step->name);
    if (!step->build->options->cache_compilers || pb_is_directory(dir))
        return;
    pb_digest key = compilers_key(step);
    pb_origin *source = NULL;
    pb_layer layer;
    PB_AUTO_JSON json_t *record = find(step, &key, &source);
    if (!source || !pb_record_layer(record, &layer))
        return;
    PB_AUTO_FREE char *tree = pb_store_tree_path(store, &layer.diff_id);
    if (pb_layer_unpack_into_store(store, &layer, source, step->name) < 0 ||
        pb_make_parent(dir) < 0 || (rename(tree, dir) < 0 && pb_fail_errno("cannot make %s", dir)))
        warn(&source->location, "the compiler's cache starts empty");
}

static int give_to_root(pb_entry *entry, void *unused)
{
    entry->status.st_uid = entry->status.st_gid = 0;
    return 0;
}

void pb_shared_cache_publish_compilers(const pb_step *step)
{
    const pb_build *build = step->build;
    PB_AUTO_FREE char *dir = pb_store_ccache_path(&build->store, step->name);
    if (!step->has_compiled || !build->options->cache_compilers ||
        !build->options->cache_to.count || !pb_is_directory(dir))
        return;
    PB_OWNED(pb_layer_writer) *writer = NULL;
    pb_layer layer;
    if (pb_layer_writer_open(&writer, &build->store, PB_GZIP, build->epoch) < 0 ||
        pb_layer_writer_add_tree(writer, dir, give_to_root, NULL) < 0 ||
        pb_layer_writer_finish(writer, &layer) < 0) {
        pb_warn("the compiler's cache is not published: %s", pb_error_message());
        return pb_error_clear();
    }
    pb_digest key = compilers_key(step);
    PB_AUTO_JSON json_t *record = json_pack("{s:o}", "layer", pb_layer_to_json(&layer));
    publish(step, &key, record, NULL);
    PB_AUTO_FREE char *blob = pb_store_blob_path(&build->store, &layer.digest);
    unlink(blob);
}
