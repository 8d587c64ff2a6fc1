/* ARG, ENV and LABEL. */
#include "dockerfile/importing.h"

#include "core/unicode.h"
#include "source/url.h"

const char pb_import_arch_variables[] = "PYTORCH_ROCM_ARCH GPU_ARCHS GPU_TARGETS AMDGPU_TARGETS "
                                        "HCC_AMDGPU_TARGET ROCM_ARCH NVTE_ROCM_ARCH "
                                        "TORCH_CUDA_ARCH_LIST";

pb_variable *pb_variable_find(const pb_variables *variables, const char *name)
{
    PB_EACH (variable, *variables)
        if (pb_equal(variable->name, name))
            return variable;
    return NULL;
}

void pb_variable_define(pb_variables *variables, pb_variable variable)
{
    pb_variable *old = pb_variable_find(variables, variable.name);
    if (old)
        *old = variable;
    else
        PB_PUSH(*variables, variable);
}

bool pb_is_variable_name(const char *name)
{
    return pb_only(name, PB_ALNUM "_") && !strchr(PB_DIGITS, *name);
}

/* The first arch list for each vendor becomes gpu.arch, and variables with that list refer to
 * it. */
static pb_value follow_archs(pb_importing *self, const char *name, pb_value value)
{
    PB_AUTO(pb_arch_list) list = {0};
    if (!pb_is_among(name, pb_import_arch_variables) || pb_arch_list_parse(&list, value.text) < 0 ||
        !list.count)
        return pb_error_clear(), value;
    const char *spelling = list.items->vendor == PB_VENDOR_AMD ? "rocm" : "cuda";
    PB_AUTO(pb_strings) known = {0};
    pb_arch_list_spell(&self->arch, spelling, &known);
    if (!known.count) {
        pb_arch_list_parse(&self->arch, value.text);
        pb_arch_list_spell(&self->arch, spelling, &known);
    }
    /* gpu.arch cannot refer to an ARG, so the ARGs in the value are frozen. */
    if (!strstr(value.template, "${{ arch."))
        pb_importing_freeze(self, value);
    static const char *const joins[][2] = {{";", ""}, {",", " | comma"}, {" ", " | space"}};
    for (size_t i = 0; i < PB_COUNT(joins); i++)
        if (pb_equal(pb_pool_own(self->pool, pb_strings_join(&known, joins[i][0])), value.text))
            return (pb_value){value.text, TEXT("${{ arch.%s%s }}", spelling, joins[i][1])};
    pb_importing_note(self, false, "%s is not spelt as gpu.arch is, so it does not follow --arch",
                      name);
    return value;
}

/* An ARG becomes one of the recipe's vars only if --set then has the same effect as --build-arg. */
static pb_value declare(pb_importing *self, const char *name, pb_value value)
{
    json_t *vars = json_object_get(self->recipe, "vars");
    const char *reference = TEXT("${{ %s }}", name), *old = pb_json_text(vars, name);
    if (json_object_get(self->findings->fixed_args, name) || pb_equal(value.template, reference))
        return value;
    if (!value.text || pb_equal(name, "prefix") || pb_after(name, "docker_") ||
        !pb_is_variable_name(name) || strstr(value.template, "${{ base.") ||
        strstr(value.template, "${{ arch.") || (old && !pb_equal(old, value.template))) {
        json_object_set_new(self->findings->fixed_args, name, json_true());
        return value;
    }
    pb_json_set_text(vars, name, value.template);
    return (pb_value){value.text, reference};
}

static pb_value given_value(pb_importing *self, const char *name, const char *given)
{
    if (!pb_unicode_is_valid(given)) {
        (void)pb_fail("the --build-arg %s is not UTF-8, which a recipe is", name);
        pb_importing_stop(self);
    }
    pb_value value = pb_value_of(self, pb_pool_own(self->pool, pb_url_redact(given)));
    if (!pb_equal(given, value.text))
        pb_importing_note(self, false, "the login in %s is left out; give it with --set", name);
    return value;
}

void pb_importing_args(pb_importing *self, pb_variables *variables)
{
    PB_EACH (word, self->at->words) {
        const char *usual = strchrnul(*word, '=');
        const char *name = pb_importing_freeze(
            self,
            pb_importing_expand_with(self, variables, TEXT("%.*s", (int)(usual - *word), *word)));
        const char *given = pb_env_get(&self->options->sets, name);
        const pb_variable *global = pb_variable_find(&self->global_args, name);
        pb_value value = given    ? given_value(self, name, given)
                         : *usual ? pb_importing_expand_with(self, variables, usual + 1)
                         : global ? global->value
                                  : (pb_value){0};
        value = declare(self, name, value.text ? follow_archs(self, name, value) : value);
        if (value.text)
            pb_variable_define(variables, (pb_variable){name, value});
    }
}

/* All words of one instruction see the values from before it. */
static pb_variables read_pairs(pb_importing *self)
{
    const pb_strings *words = &self->at->words;
    pb_variables pairs = {0};
    for (size_t i = 0; i + 1 < words->count; i += 2) {
        const char *name = pb_importing_text(self, words->items[i]);
        if (*name) {
            PB_PUSH(pairs, (pb_variable){name, pb_importing_expand(self, words->items[i + 1])});
        } else {
            (void)pb_fail("%s has a value without a name; write NAME=VALUE", self->at->keyword);
            pb_importing_stop(self);
        }
    }
    pb_pool_own(self->pool, pairs.items);
    return pairs;
}

void pb_importing_env(pb_importing *self)
{
    pb_variables pairs = read_pairs(self);
    PB_EACH (pair, pairs) {
        pair->value = follow_archs(self, pair->name, pair->value);
        pb_variable_define(&self->chain->variables, *pair);
        pb_variable_define(&self->chain->env, *pair);
        if (pb_is_variable_name(pair->name))
            pb_json_set_text(pb_json_member(self->chain->settings, "env", json_object()),
                             pair->name, pair->value.template);
        else
            pb_importing_note(self, true, "a recipe cannot set a variable named %s", pair->name);
    }
}

void pb_importing_labels(pb_importing *self)
{
    pb_variables pairs = read_pairs(self);
    PB_EACH (pair, pairs)
        pb_json_set_text(pb_json_member(self->chain->settings, "labels", json_object()), pair->name,
                         pair->value.template);
}

json_t *pb_importing_environment(pb_importing *self)
{
    json_t *env = pb_importing_own(self, json_object());
    PB_EACH (variable, self->chain->variables) {
        /* A component sets these variables itself, which would hide the base's values. */
        bool is_hidden = pb_is_among(variable->name, pb_import_step_variables) ||
                         pb_is_among(variable->name, pb_import_arch_variables);
        if (variable->is_from_base && !is_hidden)
            continue;
        if (pb_is_variable_name(variable->name))
            pb_json_set_text(env, variable->name,
                             variable->is_from_base ? LITERAL(variable->value.text)
                                                    : variable->value.template);
        else
            pb_importing_note(self, false, "it does not see the variable %s", variable->name);
        pb_importing_count_bytes(self, strlen(variable->name) + strlen(variable->value.template));
    }
    return env;
}
