#include "build/base.h"

#include "build/base_trees.h"
#include "core/threads.h"

int pb_base_failure(const pb_build *build)
{
    return build->origin.gone ? pb_lock_hint_update(build->lock, "base") : -1;
}

static int fetch_layer(size_t index, void *context)
{
    pb_build *build = context;
    return pb_origin_fetch_layer(&build->origin, &build->base_image.layers.items[index]);
}

static int fetch(pb_step *step)
{
    pb_build *build = step->build;
    if (pb_parallel_for(build->base_image.layers.count, PB_PARALLEL_PULLS, fetch_layer, build) < 0)
        return pb_base_failure(build);
    return 0;
}

/* Looking at a local base costs little, and its owner may not expect the pin to outlast an edit. */
static void warn_of_drift(pb_build *build, const pb_digest *pinned)
{
    pb_digest present;
    if (build->origin.registry || pb_origin_resolve(&build->origin, &present) < 0 ||
        pb_digest_equal(&present, pinned))
        return;
    pb_say("base: warning: %s has changed since it was pinned, and the pin stays; move it with "
           "`primusbuild lock --update base`",
           build->origin.location.text);
}

static int pin(pb_build *build, pb_digest *digest)
{
    const pb_location *location = &build->origin.location;
    PB_AUTO_JSON json_t *request = json_pack("{s:s}", "kind", "image");
    pb_json_set_text(request, "base", location->text);
    const json_t *found;
    PB_TRY(pb_lock_find(build->lock, "base", request, &found));
    if (found && pb_descriptor_digest(found, digest) < 0)
        return pb_lock_damaged(build->lock, "base");
    if (found) {
        warn_of_drift(build, digest);
        return 0;
    }
    if (build->origin.registry && !*location->digest.text)
        PB_TRY(pb_build_require_online(build, "the base"));
    if (pb_origin_resolve(&build->origin, digest) < 0)
        return pb_context("%s", location->text);
    pb_lock_add(build->lock, "base", request, json_pack("{s:s}", "digest", digest->text));
    return 0;
}

static int add_image(pb_build *build, pb_digest *pin_id)
{
    static const pb_step_kind kind = {.unpack = pb_base_unpack, .fetch = fetch};
    pb_origin *origin = &build->origin;
    if (origin->location.kind == PB_AT_SCRATCH) {
        build->base_image.config = pb_config_new();
    } else {
        pb_digest digest;
        PB_TRY(pin(build, &digest));
        if (pb_origin_load(origin, &digest, &build->base_image) < 0)
            return pb_context("%s", origin->location.text), pb_base_failure(build);
    }
    pb_step *step = pb_step_new(build, "base", &kind, NULL, true);
    *pin_id = step->id =
        pb_json_digest(json_object_get(build->base_image.config, "rootfs") ?: json_null());
    step->status = PB_CACHED;
    return 0;
}

int pb_base_add(pb_build *build, pb_digest *pin_id)
{
    const pb_recipe *recipe = build->recipe;
    pb_origin *origin = &build->origin;
    if (pb_location_parse_base(build->pool, recipe->base.text, recipe->base_dir,
                               &origin->location) < 0)
        return pb_error_locate(recipe->base.at);
    origin->store = &build->store;
    origin->offline = build->options->offline;
    pb_origin_connect(origin, build->options->skip_tls_check);
    if ((origin->location.kind == PB_AT_DEBIAN ? pb_base_add_debian : add_image)(build, pin_id) < 0)
        return pb_error_attribute("base");
    const json_t *settings = json_object_get(build->base_image.config, "config");
    build->base_env = pb_json_to_strings(json_object_get(settings, "Env"));
    if (!pb_env_get(&build->base_env, "PATH"))
        pb_env_set(&build->base_env, "PATH", PB_DEFAULT_PATH);
    return 0;
}
