#include "frontend/recipe/lower.h"

#include "build/base.h"
#include "build/checks/checks.h"
#include "build/component/artifact.h"
#include "build/component/component.h"
#include "build/component/host.h"
#include "build/config.h"
#include "build/files/plans.h"
#include "build/finish/finish.h"
#include "build/foreign_code.h"
#include "build/gpu_access.h"
#include "build/node/node_layers.h"
#include "build/node/rebuild_kit.h"
#include "build/prune.h"
#include "build/stack/gpu_stack.h"
#include "core/progress.h"
#include "export/artifacts.h"
#include "frontend/dockerfile/lower.h"

static int add_shipped_packages(pb_build *build, pb_package_chain *chain)
{
    PB_EACH (component, build->recipe->shipped) {
        const char *name = (*component)->name.text;
        pb_package_options options = {&(*component)->packages, name,
                                      pb_build_text(build, "%s:packages", name), true};
        PB_TRY(pb_packages_add(build, chain, &options));
        options.set = &(*component)->build_packages;
        options.label = pb_build_text(build, "%s:rebuild_packages", name);
        if ((*component)->rebuild)
            PB_TRY(pb_packages_add(build, chain, &options));
    }
    return 0;
}

/* A component that can be rebuilt at launch takes its build packages into the image. */
static int add_packages(pb_build *build, pb_package_chain *tools, pb_package_chain *shipped)
{
    const pb_recipe *recipe = build->recipe;
    pb_package_options for_builds = {&recipe->build_packages, "build_packages", "build_packages"};
    PB_EACH (component, recipe->components)
        for_builds.ships |= (*component)->rebuild;
    PB_TRY(pb_packages_add(build, tools,
                           &(pb_package_options){&recipe->packages, "packages", "packages", true}));
    if (for_builds.ships)
        PB_TRY(pb_packages_add(build, tools, &for_builds));
    *shipped = pb_package_chain_copy(tools);
    PB_TRY(add_shipped_packages(build, shipped));
    return recipe->components.count && !for_builds.ships
               ? pb_packages_add(build, tools, &for_builds)
               : 0;
}

/* Adds the same build packages without pip's, so that changes to those do not rebuild the
 * component. */
static int add_tools_without_pip(pb_build *build, pb_package_chain *chain)
{
    const pb_recipe *recipe = build->recipe;
    PB_TRY(pb_packages_add(
        build, chain,
        &(pb_package_options){&recipe->packages, "packages", "packages", true, true}));
    return pb_packages_add(build, chain,
                           &(pb_package_options){&recipe->build_packages, "build_packages",
                                                 "no-python:build_packages", false, true});
}

static int add_named_base(pb_build *build, pb_digest *pin_id)
{
    const pb_recipe *recipe = build->recipe;
    pb_location location;
    if (pb_location_parse_base(build->pool, recipe->base.text, recipe->base_dir, &location) < 0)
        return pb_error_locate(recipe->base.at);
    if (pb_base_load(build, build->base, &location, build->platform) < 0 ||
        (location.kind == PB_AT_DEBIAN && pb_base_add_debian(build, pin_id) < 0))
        return pb_error_attribute("base");
    if (location.kind != PB_AT_DEBIAN) {
        pb_base_attach(pb_step_new(build, "base", &pb_base_kind, NULL, true), build->base);
        *pin_id = build->base->layers_id;
    }
    pb_base_read_env(build);
    return 0;
}

/* `pin_id` names the pinned content in the same way on every host; it stays empty if a dry build
 * leaves the base unpinned. */
static int add_base(pb_build *build, pb_digest *pin_id)
{
    const pb_recipe *recipe = build->recipe;
    const pb_dockerfile_options *options = &build->options->dockerfile;
    if (recipe->dockerfile)
        return pb_dockerfile_lower(build, recipe->dockerfile, recipe->context, pin_id);
    if (options->target || options->arguments.count || options->contexts.count ||
        options->agents.count)
        return pb_fail_usage(
            "--target, --build-arg, --build-context and --ssh are for a Dockerfile, "
            "and the recipe's base is none; its vars take --set");
    return add_named_base(build, pin_id);
}

static int add_image_steps(pb_build *build, const pb_source_sets *sources)
{
    const pb_recipe *recipe = build->recipe;
    PB_AUTO(pb_package_chain) tools = {0};
    PB_TRY(add_base(build, &tools.pin_id));
    pb_steps_extend(&tools.steps, &build->shipped);
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(build, &settings));
    PB_EACH (component, recipe->components) {
        PB_TRY(pb_component_check(build, *component, pb_checks_validate));
        PB_TRY(pb_rebuild_kit_check(build, *component));
    }
    PB_AUTO(pb_package_chain) shipped = {0};
    PB_AUTO(pb_package_chain) without_pip = pb_package_chain_copy(&tools);
    PB_TRY(add_packages(build, &tools, &shipped));
    if (!pb_recipe_all_see_pip(recipe))
        PB_TRY(add_tools_without_pip(build, &without_pip));
    PB_EACH (set, *sources)
        PB_TRY(pb_component_add(build, set, set->component->sees_pip ? &tools : &without_pip));
    pb_files *files;
    PB_TRY(pb_files_add(build, "files", &recipe->files, &shipped.steps, &build->shipped_components,
                        &files));
    size_t before = build->steps.count;
    pb_finish_add(build, files);
    /* With hooks, the step that writes the build record verifies the GPU stack instead. */
    if (build->steps.count > before && !recipe->hooks.count)
        PB_TRY(pb_gpu_stack_attach(build->steps.items[build->steps.count - 1]));
    pb_foreign_code_add(build, "finish:platform", &build->shipped_components);
    PB_TRY(pb_plans_add(build, &shipped.steps));
    return pb_node_layers_add(build, &shipped.steps);
}

/* The quick checks come first, because pinning packages may mean building the base. */
int pb_recipe_lower(pb_build *build)
{
    const pb_recipe *recipe = build->recipe;
    pb_source_sets sources;
    PB_POOL_LIST(build->pool, sources, recipe->components.count);
    PB_EACH (file, recipe->files)
        if (!pb_file_exists(file->from.text))
            return pb_fail_at(file->from.at, "there is no %s; a path is relative to the recipe",
                              file->from.text);
    PB_AUTO_JSON json_t *kept = pb_pruned_for(build);
    if (kept && !json_array_size(kept))
        return pb_fail_usage(
            "%s: gpu.prune needs an AMD or NVIDIA arch to keep; list it under gpu.arch",
            recipe->path);
    if (recipe->prunes && !kept)
        pb_say("install: warning: gpu.prune is for images, and the prefix keeps all device code");
    if (pb_build_is_on_host(build))
        PB_TRY(pb_artifacts_refuse(recipe, "install"));
    else
        PB_TRY(pb_node_layers_check(build) ?: pb_plans_check(build));
    if (build->options->gpus && build->platform != PB_HOST_PLATFORM)
        return pb_fail_usage("--gpus mounts this host's driver, which programs for %s cannot load; "
                             "use it on an %s host",
                             build->platform->name, build->platform->cpu);
    if (build->options->gpus)
        PB_TRY(pb_gpus_find(build));
    PB_EACH (component, recipe->components)
        if (pb_sources_pin(build, *component, &sources.items[(*component)->index]) < 0)
            return pb_error_attribute((*component)->name.text);
    PB_TRY(pb_build_is_on_host(build) ? pb_host_add_steps(build, &sources, pb_checks_validate)
                                      : add_image_steps(build, &sources));
    PB_TRY(pb_checks_add(build));
    pb_artifacts_trim_schedule(build);
    PB_EACH (component, build->recipe->components)
        if ((*component)->network && !pb_build_is_on_host(build))
            pb_say("%s: warning: unpinned, since it has `network: true`; the lock file cannot "
                   "promise the same digest",
                   (*component)->name.text);
    return 0;
}
