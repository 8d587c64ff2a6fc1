/* Opens a build: reads its file, and has that file's front end lay out the steps. */
#include "build/base.h"
#include "build/own_files.h"
#include "build/shared_cache.h"
#include "core/process.h"
#include "export/outputs.h"
#include "frontend/recipe/lower.h"
#include "sandbox/ids.h"

enum { DEFAULT_EPOCH = 315532800 }; /* 1980-01-01, the first time that a wheel can hold */

static int read_epoch(pb_build *build)
{
    const char *text = pb_env_get(&build->options->dockerfile.arguments, "SOURCE_DATE_EPOCH");
    text = text && *text ? text : pb_getenv("SOURCE_DATE_EPOCH");
    build->has_given_epoch = text;
    build->epoch = text ? strtoll(text, NULL, 10) : DEFAULT_EPOCH;
    if (text && (!pb_only(text, PB_DIGITS) || build->epoch > UINT32_MAX))
        return pb_fail_usage(
            "SOURCE_DATE_EPOCH is \"%s\"; it must be seconds since 1970, as `date +%%s` gives them",
            text);
    return 0;
}

static int read_arch(pb_build *build)
{
    PB_EACH (name, build->recipe->arch)
        if (pb_arch_list_parse(&build->arch, name->text) < 0)
            return pb_error_locate(name->at);
    if (!build->options->arch)
        return 0;
    pb_arch_list_release(&build->arch);
    return pb_arch_list_parse_flag(&build->arch, build->options->arch);
}

/* A Dockerfile is built as the base of a recipe that adds at most the hooks. */
static const pb_recipe *recipe_of_dockerfile(const pb_build *build)
{
    const pb_dockerfile_options *options = &build->options->dockerfile;
    pb_recipe *recipe = PB_POOL_NEW(build->pool, pb_recipe);
    pb_position at = {options->file};
    *recipe = (pb_recipe){build->pool,
                          "/usr/local",
                          options->file,
                          pb_build_text(build, "%s.lock", options->file),
                          .name = {options->name, at},
                          .dockerfile = options->file,
                          options->context,
                          true,
                          .platform = build->platform};
    PB_POOL_LIST(build->pool, recipe->hooks, options->has_hooks + options->hook_dirs.count);
    for (size_t i = 0; i < recipe->hooks.count; i++)
        recipe->hooks.items[i] = (pb_text){i ? options->hook_dirs.items[i - 1] : NULL, at};
    return recipe;
}

int pb_build_read(const pb_build_options *options, pb_build **result)
{
    pb_build *build = *result = pb_alloc(sizeof *build);
    *build = (pb_build){options, pb_pool_new(), .shipped_versions = json_object(),
                        .gpus_in_use = PTHREAD_MUTEX_INITIALIZER, .began = pb_now()};
    build->driver_platform = pb_platform_find(options->driver_platform ?: "") ?: PB_HOST_PLATFORM;
    build->platform = pb_platform_find(options->platform ?: "") ?: build->driver_platform;
    build->base = pb_base_new(build);
    build->solver = (pb_solver){&pb_build_policy, &build->store, build->pool};
    const char *shipped = pb_build_text(build, "%s/recipes", options->data_dir);
    if (options->dockerfile.file)
        build->recipe = recipe_of_dockerfile(build);
    else
        PB_TRY(pb_recipe_load_for(build->platform, build->pool, options->recipe, shipped,
                                  &options->sets, options->prefix, &build->recipe));
    build->solver.project = pb_pool_own(build->pool, pb_path_absolute(build->recipe->lock_path));
    PB_TRY(read_epoch(build));
    return read_arch(build);
}

int pb_build_open(const pb_build_options *options, pb_build **result)
{
    PB_TRY(pb_build_read(options, result));
    pb_build *build = *result;
    PB_TRY(pb_store_open(&build->store, options->cache_dir, pb_ids_mode()));
    PB_TRY(pb_outputs_read(build));
    PB_TRY(pb_shared_caches_open(build));
    PB_TRY(pb_own_files_load(build));
    PB_TRY(pb_lock_open(build->recipe, &options->lock, &build->lock));
    PB_TRY(pb_lock_check_updates(build->lock));
    PB_TRY(pb_recipe_lower(build));
    return options->dry || (build->recipe->is_dockerfile && !options->dockerfile.writes_lock)
               ? 0
               : pb_lock_save(build->lock);
}
