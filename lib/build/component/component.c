#include "build/component/component.h"

#include "build/component/artifact.h"
#include "build/component/artifact_collect.h"
#include "build/component/build_system.h"
#include "build/component/ccache.h"
#include "build/component/phases.h"
#include "build/component/verification.h"
#include "build/environment.h"
#include "build/packages/recipe_runner.h"
#include "build/prune.h"
#include "build/secrets.h"
#include "build/shared_cache.h"
#include "core/progress.h"

static void pb_component_step_release(pb_component_step *self)
{
    pb_arch_list_release(&self->arch);
    pb_strings_release(&self->env);
    pb_script_release(&self->script);
    pb_strings_release(&self->options);
    json_decref(self->second_record);
}

void pb_component_release(void *detail)
{
    pb_component_step_release(detail);
}

int pb_component_describe(pb_step *step)
{
    return pb_sources_describe(&((pb_component_step *)step->detail)->sources, step);
}

int pb_component_fetch(pb_step *step)
{
    return pb_sources_fetch(&((pb_component_step *)step->detail)->sources, step->build);
}

static int build_in_sandbox(pb_step *step, pb_step *for_step, json_t *record)
{
    const pb_component *component = ((pb_component_step *)step->detail)->component;
    PB_AUTO(pb_build_tree) tree = {0};
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open(&runner, for_step, &step->below));
    pb_shared_cache_fetch_compilers(step);
    if (for_step == step)
        step->has_compiled = true;
    pb_layer_rules rules = {true, component->owner, .keep_cache = component->keep_cache};
    int result = pb_component_run_phases(step, &runner, &tree, true)
                     ?: pb_artifacts_collect(step, &runner, record);
    if (result == 0 && for_step == step)
        result = pb_runner_commit(&runner, &rules);
    pb_error *error = pb_error_take();
    if (result == 0)
        tree.keep = component->test.build_tree;
    tree.keep = tree.keep && !pb_secrets_are_in(&runner, tree.dir);
    pb_ccache_purge_secrets(step, &runner);
    pb_error_raise(error);
    return result;
}

int pb_component_repack(pb_step *component, pb_step *for_step, json_t *record)
{
    return pb_component_fetch(component) ?: build_in_sandbox(component, for_step, record);
}

static int make(pb_step *step)
{
    const pb_component *component = ((pb_component_step *)step->detail)->component;
    if (!component->sources.count && !component->pre.count && !component->run.count &&
        !component->post.count && !component->keep_at.text && !component->remove.apt.count &&
        !component->remove.pip.count && !component->artifacts.count)
        return 0;
    PB_TRY(build_in_sandbox(step, step, step->record));
    if (pb_record_get(step->record, &pb_field_layer) ||
        pb_record_get(step->record, &pb_field_artifact_code))
        return 0;
    if (component->system)
        pb_warn("it installed nothing; a build that installs while it compiles goes under run");
    else if (component->run.count)
        pb_warn("it changed nothing in the image; install under $PREFIX, or set keep_at");
    return 0;
}

static int expand(pb_component_step *self, pb_step *step)
{
    const pb_build *build = step->build;
    const pb_component *component = self->component;
    PB_TRY(pb_component_arch(build, component, &self->arch));
    self->env = pb_environment_for_steps(build);
    pb_arch_list_export(&self->arch, &self->env);
    if (component->uses.count)
        pb_env_set(&self->env, "ARTIFACTS", PB_INSIDE "/" PB_ARTIFACTS_FOLDER);
    PB_TRY(pb_environment_apply(build, &self->arch, &build->recipe->build_env, &self->env));
    PB_TRY(pb_environment_apply_exports(build, &component->needs, &self->env));
    PB_TRY(pb_environment_apply(build, &self->arch, &component->env, &self->env));
    pb_step_input_env(step, &self->env);
    PB_TRY(pb_artifacts_describe(step));
    PB_TRY(pb_build_system_describe(self, step));
    return pb_script_describe(&self->script, component, &self->arch, step);
}

int pb_component_check(pb_build *build, const pb_component *component, int (*also)(pb_step *trial))
{
    PB_AUTO_FREE char *kept = pb_path_inside(component->keep_at.text ?: "/opt");
    PB_AUTO(pb_strings) mounted = pb_split("tmp proc sys dev" PB_INSIDE, " /");
    kept[strcspn(kept, "/")] = '\0';
    if (!*kept || pb_strings_has(&mounted, kept))
        return pb_fail_at(component->keep_at.at,
                          "/%s cannot keep a source; choose a folder such as /opt/%s", kept,
                          component->name.text);
    PB_AUTO_JSON json_t *unused = json_object();
    PB_AUTO(pb_component_step) trial = {component};
    pb_step step = {build, .detail = &trial, .inputs = unused};
    PB_TRY(expand(&trial, &step));
    return also(&step);
}

static int add_packages(pb_build *build, const pb_component *component, pb_package_chain *chain)
{
    const char *name = component->name.text;
    for (size_t i = 0; i <= component->needs.count; i++) {
        const pb_component *other =
            i < component->needs.count ? component->needs.items[i] : component;
        const char *label = pb_build_text(build, "%s:packages-of-%s", name, other->name.text);
        PB_TRY(pb_packages_add(build, chain,
                               &(pb_package_options){&other->packages, other->name.text, label,
                                                     .omits_pip = !component->sees_pip}));
    }
    const char *label = pb_build_text(build, "%s:build_packages", name);
    return pb_packages_add(build, chain,
                           &(pb_package_options){&component->build_packages, name, label});
}

static void describe_settings(const pb_component *component, pb_step *step)
{
    pb_step_input(step, "name", "%s", step->name);
    if (component->owner.keeps)
        pb_step_input(step, "owner", "keep");
    else
        pb_step_input(step, "owner", "%u:%u", component->owner.uid, component->owner.gid);
    pb_step_input(step, "subdir", "%s", component->subdir.text ?: "");
    pb_step_input(step, "keep_at", "%s", component->keep_at.text ?: "");
    if (!component->ccache)
        pb_step_input(step, "ccache", "false");
    if (component->ships)
        pb_step_input_prune(step);
    if (component->resume)
        pb_step_input(step, "resume", "true");
    PB_EACH (pattern, component->keep_cache)
        pb_step_input(step, pb_build_text(step->build, "keep_cache %s", pattern->text), "true");
    PB_EACH (id, component->secrets)
        pb_step_input(step, pb_build_text(step->build, "secret %s", id->text), "true");
    pb_step_input(step, "network", "%s", component->network ? "true" : "false");
    PB_AUTO(pb_buffer) removed = {0};
    PB_EACH (name, component->remove.apt)
        pb_buffer_printf(&removed, "apt:%s ", name->text);
    PB_EACH (name, component->remove.pip)
        pb_buffer_printf(&removed, "pip:%s ", name->text);
    pb_step_input(step, "remove", "%s", pb_buffer_text(&removed));
}

int pb_component_add_as(pb_build *build, const pb_source_set *sources, const pb_step_kind *kind,
                        const pb_steps *below)
{
    const pb_component *component = sources->component;
    pb_step *step = component->ships
                        ? pb_step_new(build, component->name.text, kind, below, true)
                        : pb_step_new_unshipped(build, component->name.text, kind, below);
    pb_component_step *self = step->detail = PB_POOL_NEW(build->pool, pb_component_step);
    *self = (pb_component_step){component, *sources, .second_build = PTHREAD_MUTEX_INITIALIZER};
    PB_PUSH(build->components, step);
    if (component->ships)
        PB_PUSH(build->shipped_components, step);
    describe_settings(component, step);
    return expand(self, step);
}

int pb_component_add(pb_build *build, const pb_source_set *sources, const pb_package_chain *tools)
{
    static const pb_step_kind kind = {
        pb_component_describe,         make,
        .fetch = pb_component_fetch,   .enter = pb_component_enter,
        .accept = pb_component_verify, .release = pb_component_release};
    const pb_component *component = sources->component;
    PB_AUTO(pb_package_chain) chain = pb_package_chain_copy(tools);
    PB_TRY(add_packages(build, component, &chain));
    if (pb_packages_check_versions(build, &chain) < 0)
        return pb_error_attribute(component->name.text);
    PB_EACH (need, component->needs)
        PB_PUSH(chain.steps, build->components.items[(*need)->index]);
    PB_TRY(pb_component_add_as(build, sources, &kind, &chain.steps));
    pb_artifacts_add(build->components.items[component->index]);
    return 0;
}
