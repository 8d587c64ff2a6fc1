#include "build/base.h"

#include "build/base_trees.h"
#include "build/foreign_code.h"
#include "core/threads.h"

pb_base *pb_base_new(pb_build *build)
{
    pb_base *base = PB_POOL_NEW(build->pool, pb_base);
    base->origin = PB_POOL_NEW(build->pool, pb_origin);
    PB_PUSH(build->bases, base);
    return base;
}

/* A Dockerfile's result shares the origin of its last stage's base. */
void pb_base_release(pb_base *base)
{
    pb_image_release(&base->image);
    pb_steps_release(&base->steps);
    json_decref(base->history);
    pb_registry_cleanup(&base->origin->registry);
    base->origin->registry = NULL;
}

int pb_base_failure(const pb_build *build)
{
    PB_EACH (base, build->bases)
        if ((*base)->origin->gone && pb_file_exists(build->recipe->lock_path))
            return pb_lock_hint_update(build->lock, "base");
    return -1;
}

static int fetch_layer(size_t index, void *context)
{
    pb_base *base = context;
    return pb_origin_fetch_layer(base->origin, &base->image.layers.items[index]);
}

static int fetch(pb_step *step)
{
    pb_base *base = step->detail;
    if (pb_parallel_for(base->image.layers.count, PB_PARALLEL_PULLS, fetch_layer, base) < 0)
        return pb_base_failure(step->build);
    return 0;
}

const pb_step_kind pb_base_kind = {.unpack = pb_base_unpack, .fetch = fetch};

/* A local base is cheap to check, and its owner may not expect the pin to survive an edit. */
static void warn_of_drift(pb_origin *origin, const pb_digest *pinned)
{
    pb_digest present;
    if (origin->registry || pb_origin_resolve(origin, &present) < 0 ||
        pb_digest_equal(&present, pinned))
        return;
    pb_say("base: warning: %s has changed since it was pinned, and the pin stays; move it with "
           "`primusbuild lock --update base`",
           origin->location.text);
}

static int pin(pb_build *build, pb_origin *origin, pb_digest *digest)
{
    const pb_location *location = &origin->location;
    PB_AUTO_JSON json_t *request = json_pack("{s:s}", "kind", "image");
    pb_json_set_text(request, "base", location->text);
    const json_t *found;
    PB_TRY(pb_lock_find(build->lock, "base", request, &found));
    if (found && pb_descriptor_digest(found, digest) < 0)
        return pb_lock_damaged(build->lock, "base");
    if (found) {
        warn_of_drift(origin, digest);
        return 0;
    }
    if (origin->registry && !*location->digest.text)
        PB_TRY(pb_build_require_online(build, "the base"));
    if (pb_origin_resolve(origin, digest) < 0)
        return pb_context("%s", location->text);
    pb_lock_add(build->lock, "base", request, json_pack("{s:s}", "digest", digest->text));
    return 0;
}

static int hint_platform(const pb_build *build)
{
    return pb_hint("choose a base that has the platform, or give --platform one that it has; %s\n"
                   "if the base has gained it since it was pinned, run `primusbuild lock --update "
                   "base`",
                   build->recipe->dockerfile
                       ? "FROM may name a base for each, with $TARGETARCH"
                       : "`base` may name one for each, with ${{ platform.arch }}");
}

static int check_rootfs(const pb_build *build, const pb_base *base)
{
    const pb_layer *layer = base->image.layers.items;
    const pb_platform *found;
    PB_TRY(pb_origin_fetch_layer(base->origin, layer));
    PB_AUTO_FREE char *path = pb_store_blob_path(&build->store, &layer->digest);
    PB_TRY(pb_platform_of_rootfs(path, &found));
    if (!found || found == base->origin->platform)
        return 0;
    return pb_fail("%s holds the programs of %s, and %s is wanted", base->origin->location.text,
                   found->name, base->origin->platform->name),
           hint_platform(build);
}

int pb_base_load(pb_build *build, pb_base *base, const pb_location *location,
                 const pb_platform *platform)
{
    pb_origin *origin = base->origin;
    origin->location = *location;
    origin->store = &build->store;
    origin->platform = platform;
    origin->offline = build->options->offline;
    pb_origin_connect(origin, build->options->skip_tls_check);
    if (location->kind == PB_AT_DEBIAN)
        return 0;
    if (location->kind == PB_AT_SCRATCH) {
        base->image.config = pb_config_new(platform);
    } else {
        pb_digest digest;
        PB_TRY(pin(build, origin, &digest));
        if (pb_origin_load(origin, &digest, &base->image) < 0)
            return pb_context("%s", location->text), pb_error_is(PB_ERROR_OTHER_PLATFORM)
                                                         ? hint_platform(build)
                                                         : pb_base_failure(build);
        if (location->kind == PB_AT_ROOTFS && build->options->platform)
            PB_TRY(check_rootfs(build, base));
    }
    base->layers_id = pb_json_digest(json_object_get(base->image.config, "rootfs") ?: json_null());
    return 0;
}

void pb_base_attach(pb_step *step, pb_base *base)
{
    step->detail = base;
    step->id = base->layers_id;
    step->status = PB_CACHED;
}

void pb_base_read_env(pb_build *build)
{
    const json_t *settings = json_object_get(build->base->image.config, "config");
    build->base_env = pb_json_to_strings(json_object_get(settings, "Env"));
    if (!pb_env_get(&build->base_env, "PATH"))
        pb_env_set(&build->base_env, "PATH", PB_DEFAULT_PATH);
}
