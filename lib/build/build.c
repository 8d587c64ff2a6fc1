#include "build/base.h"
#include "build/checks/checks.h"
#include "build/component/component.h"
#include "build/component/host.h"
#include "build/config.h"
#include "build/files/plans.h"
#include "build/finish.h"
#include "build/gpu_access.h"
#include "build/node/node_layers.h"
#include "build/node/rebuild_kit.h"
#include "build/outputs.h"
#include "build/own_files.h"
#include "build/remote/shared_cache.h"
#include "build/remote/slurm.h"
#include "build/stack/stack_proof.h"
#include "core/process.h"
#include "core/progress.h"
#include "sandbox/ids.h"

enum { DEFAULT_EPOCH = 315532800 }; /* 1980-01-01, the first time that a wheel can hold */

static int read_epoch(pb_build *build)
{
    const char *text = pb_getenv("SOURCE_DATE_EPOCH");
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

static int add_shipped_packages(pb_build *build, pb_package_chain *chain)
{
    PB_EACH (component, build->recipe->components) {
        const char *name = (*component)->name.text;
        pb_package_order order = {&(*component)->packages, name,
                                  pb_build_text(build, "%s:packages", name), true};
        PB_TRY(pb_packages_add(build, chain, &order));
        order.set = &(*component)->build_packages;
        order.label = pb_build_text(build, "%s:rebuild_packages", name);
        if ((*component)->rebuild)
            PB_TRY(pb_packages_add(build, chain, &order));
    }
    return 0;
}

/* A component that can be rebuilt at launch takes its build packages into the image. */
static int add_packages(pb_build *build, pb_package_chain *tools, pb_package_chain *shipped)
{
    const pb_recipe *recipe = build->recipe;
    pb_package_order for_builds = {&recipe->build_packages, "build_packages", "build_packages"};
    PB_EACH (component, recipe->components)
        for_builds.ships |= (*component)->rebuild;
    PB_TRY(pb_packages_add(build, tools,
                           &(pb_package_order){&recipe->packages, "packages", "packages", true}));
    if (for_builds.ships)
        PB_TRY(pb_packages_add(build, tools, &for_builds));
    *shipped = pb_package_chain_copy(tools);
    PB_TRY(add_shipped_packages(build, shipped));
    return recipe->components.count && !for_builds.ships
               ? pb_packages_add(build, tools, &for_builds)
               : 0;
}

static int add_image_steps(pb_build *build, const pb_source_sets *sources)
{
    const pb_recipe *recipe = build->recipe;
    PB_AUTO(pb_package_chain) tools = {0};
    PB_TRY(pb_base_add(build, &tools.pin_id));
    pb_steps_extend(&tools.steps, &build->shipped);
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(build, &settings));
    PB_EACH (component, recipe->components) {
        PB_TRY(pb_component_check(build, *component));
        PB_TRY(pb_rebuild_kit_check(build, *component));
    }
    PB_AUTO(pb_package_chain) shipped = {0};
    PB_TRY(add_packages(build, &tools, &shipped));
    PB_EACH (set, *sources)
        PB_TRY(pb_component_add(build, set, &tools));
    pb_files *files;
    PB_TRY(
        pb_files_add(build, "files", &recipe->files, &shipped.steps, &build->components, &files));
    size_t before = build->steps.count;
    pb_finish_add(build, files);
    /* With hooks, the proof is made where the build record is. */
    if (build->steps.count > before && !recipe->hooks.count)
        PB_TRY(pb_stack_proof_attach(build->steps.items[build->steps.count - 1]));
    PB_TRY(pb_plans_add(build, &shipped.steps));
    return pb_node_layers_add(build, &shipped.steps);
}

/* What is quick to find wrong comes first: pinning packages may mean building the base. */
static int add_steps(pb_build *build)
{
    const pb_recipe *recipe = build->recipe;
    pb_source_sets sources;
    PB_POOL_LIST(build->pool, sources, recipe->components.count);
    PB_EACH (file, recipe->files)
        if (!pb_file_exists(file->from.text))
            return pb_fail_at(file->from.at, "there is no %s; a path is relative to the recipe",
                              file->from.text);
    if (!pb_build_is_on_host(build))
        PB_TRY(pb_node_layers_check(build) ?: pb_plans_check(build));
    if (build->options->gpus)
        PB_TRY(pb_gpus_find(build));
    PB_EACH (component, recipe->components)
        if (pb_sources_pin(build, *component, &sources.items[(*component)->index]) < 0)
            return pb_error_attribute((*component)->name.text);
    PB_TRY((pb_build_is_on_host(build) ? pb_host_add_steps : add_image_steps)(build, &sources));
    return pb_checks_add(build);
}

int pb_build_read(const pb_build_options *options, pb_build **result)
{
    pb_build *build = *result = pb_alloc(sizeof *build);
    *build = (pb_build){options, pb_pool_new(), .shipped_versions = json_object(),
                        .gpus_in_use = PTHREAD_MUTEX_INITIALIZER, .began = pb_now()};
    const char *shipped = pb_build_text(build, "%s/recipes", options->data_dir);
    PB_TRY(pb_recipe_load(build->pool, options->recipe, shipped, &options->sets, options->prefix,
                          &build->recipe));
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
    PB_TRY(pb_own_files_recall(build));
    PB_TRY(pb_lock_open(build->recipe, &options->lock, &build->lock));
    PB_TRY(pb_lock_check_updates(build->lock));
    PB_TRY(add_steps(build));
    PB_EACH (component, build->recipe->components)
        if ((*component)->network && !pb_build_is_on_host(build))
            pb_say("%s: warning: unpinned, since it has `network: true`; the lock file cannot "
                   "promise the same digest",
                   (*component)->name.text);
    return options->dry ? 0 : pb_lock_save(build->lock);
}

void pb_build_free(pb_build *build)
{
    PB_EACH (step, build->steps)
        pb_step_free(*step);
    PB_EACH (step, build->drafts)
        pb_step_free(*step);
    pb_own_files_stamp(build);
    pb_steps_release(&build->drafts);
    pb_steps_release(&build->steps);
    pb_steps_release(&build->shipped);
    pb_steps_release(&build->scheduled);
    pb_steps_release(&build->components);
    json_decref(build->gpus);
    json_decref(build->shipped_versions);
    pb_strings_release(&build->base_env);
    pb_image_release(&build->base_image);
    pb_registry_cleanup(&build->origin.registry);
    pb_shared_caches_release(build);
    pb_strings_release(&build->own_files);
    free(build->outputs.items);
    pb_arch_list_release(&build->arch);
    pb_lock_cleanup(&build->lock);
    pb_store_release(&build->store);
    pb_pool_free(build->pool);
    free(build);
}

int pb_build_fetch(pb_build *build)
{
    PB_EACH (step, build->steps)
        if ((*step)->kind->fetch && (*step)->kind->fetch(*step) < 0)
            return pb_error_attribute((*step)->name);
    return 0;
}

int pb_build_image(pb_build *build, pb_digest *digest)
{
    PB_TRY(pb_outputs_check(build));
    if (build->options->on_slurm)
        PB_TRY(pb_slurm_prepare(build));
    int result = pb_build_schedule(build);
    if (build->options->on_slurm)
        rmdir(pb_slurm_folder(build));
    return result ?: pb_outputs_write(build, digest);
}

json_t *pb_build_report(const pb_build *build)
{
    static const char *const statuses[] = {"skipped", "cached", "built", "failed"};
    json_t *steps = json_array();
    PB_EACH (step, build->steps)
        json_array_append_new(steps, json_pack("{s:s, s:s, s:f}", "name", (*step)->name, "status",
                                               statuses[(*step)->status], "seconds",
                                               (double)(int64_t)((*step)->seconds * 1000) / 1000));
    return steps;
}

bool pb_build_can_recover(pb_build *build, pb_strings *distrusted)
{
    static int repairs_left = 16; /* a failing disk could damage each new copy too */
    if (!pb_store_has_dropped_damage() || repairs_left-- <= 0)
        return pb_shared_cache_distrust_lost(build, distrusted);
    if (*pb_error_message())
        pb_say("cache: warning: %s", pb_error_message());
    pb_error_clear();
    pb_say("cache: trying again");
    return true;
}

int pb_build_failure(pb_build *build)
{
    if (*pb_error_message())
        build->error = pb_build_text(build, "%s", pb_error_message());
    return *pb_error_message() || !build->exit_code ? pb_error_report() : build->exit_code;
}
