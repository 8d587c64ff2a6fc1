#include "build/environment.h"

#include "core/search_paths.h"
#include "recipe/template.h"

pb_strings pb_environment_for_steps(const pb_build *build)
{
    pb_strings env = {0};
    pb_strings_extend(&env, (const char *const *)build->base_env.items);
    PB_AUTO_FREE char *epoch = pb_format("%jd", (intmax_t)build->epoch);
    pb_env_set(&env, "SOURCE_DATE_EPOCH", epoch);
    pb_env_set(&env, "PREFIX", build->recipe->prefix);
    pb_env_set(&env, "PYTHONDONTWRITEBYTECODE", "1");
    pb_env_set(&env, "PYTHONHASHSEED", "0");
    pb_env_set(&env, "PIP_DISABLE_PIP_VERSION_CHECK", "1");
    pb_env_set(&env, "PIP_ROOT_USER_ACTION", "ignore");
    if (pb_build_is_on_host(build)) {
        pb_prefix_set_pip_env(&env, build->recipe->prefix);
    } else {
        pb_env_set(&env, "HOME", "/root");
        pb_env_set(&env, "DEBIAN_FRONTEND", "noninteractive");
        pb_env_set(&env, "PIP_BREAK_SYSTEM_PACKAGES", "1");
    }
    return env;
}

typedef struct {
    const pb_build *build;
    const pb_arch_list *arch;
    const char *being_set, *so_far;
} known_values;

static int look_up(const char *name, pb_strings *values, const void *context)
{
    const known_values *known = context;
    const char *spelling = pb_after(name, "arch."), *variable = pb_after(name, "base.env.");
    if (spelling && pb_arch_list_spell(known->arch, spelling, values))
        return 0;
    if (!variable)
        return pb_fail("unknown name \"%s\"; there are base.env.NAME, and arch. with all, rocm, "
                       "cuda, sm, cudaarchs or xpu",
                       name);
    /* PATH: "/x:${{ base.env.PATH }}" adds to the path, and must not drop what was exported. */
    const char *value = pb_equal(variable, known->being_set)
                            ? known->so_far
                            : pb_env_get(&known->build->base_env, variable);
    if (!value && known->build->base_is_unknown)
        value = pb_build_text(known->build, PB_BASE_OPEN "%s" PB_BASE_CLOSE, variable);
    if (!value)
        return pb_fail("the base does not set %s; to add to a variable that may be unset, use a "
                       "component's exports",
                       variable);
    pb_strings_add(values, value);
    return 0;
}

int pb_environment_expand(const pb_build *build, const pb_arch_list *arch, pb_text text,
                          char **result)
{
    pb_template_scope scope = {build->recipe, look_up, &(known_values){build, arch}};
    return pb_template_expand(&scope, text, result);
}

int pb_environment_defer(const pb_build *build, pb_text text, char **result)
{
    pb_template_scope scope = {build->recipe, look_up, &(known_values){build, &build->arch}, true};
    return pb_template_expand(&scope, text, result);
}

int pb_environment_apply(const pb_build *build, const pb_arch_list *arch,
                         const pb_settings *settings, pb_strings *env)
{
    PB_EACH (setting, *settings) {
        PB_AUTO_FREE char *value = NULL;
        known_values known = {build, arch, setting->name, pb_env_get(env, setting->name)};
        if (setting->action != PB_SET)
            known.being_set = NULL;
        PB_TRY(pb_template_expand(&(pb_template_scope){build->recipe, look_up, &known},
                                  setting->value, &value));
        const char *old = known.so_far ?: "", *name = setting->name;
        if (build->base_is_unknown && !known.so_far && setting->action != PB_SET) {
            pb_env_set(env, name,
                       setting->action == PB_PREPEND
                           ? pb_build_text(build, "%s" PB_BASE_OPEN "%s:+:$%s" PB_BASE_CLOSE, value,
                                           name, name)
                           : pb_build_text(build, PB_BASE_OPEN "%s:+$%s:" PB_BASE_CLOSE "%s", name,
                                           name, value));
            continue;
        }
        PB_AUTO_FREE char *joined = setting->action == PB_SET || !*old ? pb_copy(value)
                                    : setting->action == PB_PREPEND
                                        ? pb_format("%s:%s", value, old)
                                        : pb_format("%s:%s", old, value);
        pb_env_set(env, setting->name, joined);
    }
    return 0;
}

int pb_component_arch(const pb_build *build, const pb_component *component, pb_arch_list *arch)
{
    PB_AUTO(pb_arch_list) named = {0};
    PB_EACH (name, component->arch) {
        if (pb_arch_list_parse(&named, name->text) < 0)
            return pb_error_locate(name->at);
        PB_EACH (one, named)
            if (!build->options->arch && !pb_arch_list_find(&build->arch, one->name))
                return pb_fail_at(
                    name->at, "a component's arch narrows gpu.arch, which lacks %s; add it there",
                    one->name);
    }
    PB_EACH (one, build->arch)
        if (!named.count || pb_arch_list_find(&named, one->name))
            PB_PUSH(*arch, *one);
    if (named.count && !arch->count)
        return pb_fail_at(component->arch.items[0].at,
                          "%s builds for none of the archs that --arch gives; add one of its own",
                          component->name.text);
    return 0;
}

int pb_environment_apply_exports(const pb_build *build, const pb_components *components,
                                 pb_strings *env)
{
    PB_EACH (component, *components) {
        PB_AUTO(pb_arch_list) arch = {0};
        PB_TRY(pb_component_arch(build, *component, &arch));
        PB_TRY(pb_environment_apply(build, &arch, &(*component)->exports, env));
    }
    return 0;
}
