/* ARG and ENV, and what words make of them. */
#include "dockerfile/importing.h"

#include "source/url.h"

static pb_value expand_with(pb_importing *self, const pb_variables *variables, const char *word)
{
    pb_value value;
    pb_word_expand(self->pool, variables, word, &self->expanded, &value);
    if (value.is_guess)
        pb_importing_note(self, true, "%s has an expansion that is not read", word);
    return value;
}

pb_value pb_importing_expand(pb_importing *self, const char *word)
{
    return expand_with(self, &self->variables, word);
}

const char *pb_importing_plain(pb_importing *self, pb_value value)
{
    bool is_late = strstr(value.template, "${{ base.") || strstr(value.template, "${{ arch.");
    return is_late ? pb_value_of(self->pool, value.text).template : value.template;
}

/* The first list of each vendor is gpu.arch, and a variable that spells it follows that. */
static pb_value follow_archs(pb_importing *self, const char *name, pb_value value)
{
    PB_AUTO(pb_strings)
    names = pb_split(
        "PYTORCH_ROCM_ARCH GPU_ARCHS GPU_TARGETS AMDGPU_TARGETS HCC_AMDGPU_TARGET ROCM_ARCH "
        "NVTE_ROCM_ARCH TORCH_CUDA_ARCH_LIST",
        " ");
    PB_AUTO(pb_arch_list) list = {0};
    if (!pb_strings_has(&names, name) || pb_arch_list_parse(&list, value.text) < 0 || !list.count)
        return pb_error_clear(), value;
    const char *spelling = list.items->vendor == PB_VENDOR_AMD ? "rocm" : "cuda";
    PB_AUTO(pb_strings) known = {0};
    pb_arch_list_spell(&self->arch, spelling, &known);
    if (!known.count) {
        pb_arch_list_parse(&self->arch, value.text);
        pb_arch_list_spell(&self->arch, spelling, &known);
    }
    static const char *const joins[][2] = {{";", ""}, {",", " | comma"}, {" ", " | space"}};
    for (size_t i = 0; i < PB_COUNT(joins); i++)
        if (pb_equal(pb_pool_own(self->pool, pb_strings_join(&known, joins[i][0])), value.text))
            return (pb_value){value.text, TEXT("${{ arch.%s%s }}", spelling, joins[i][1])};
    return value;
}

void pb_variable_define(pb_variables *variables, pb_variable variable)
{
    pb_variable *old = pb_variable_find(variables, variable.name);
    if (!old)
        PB_PUSH(*variables, variable);
    else if (old->origin == PB_FROM_ARG || variable.origin != PB_FROM_ARG)
        *old = variable;
}

/* An ARG is one of the recipe's vars, unless that name has another value already. */
static pb_value declare(pb_importing *self, const char *name, pb_value value)
{
    json_t *vars = json_object_get(self->recipe, "vars");
    const char *plain = pb_importing_plain(self, value);
    if (pb_equal(name, "prefix") || !pb_only(name, PB_ALNUM "_") || plain != value.template ||
        !pb_equal(pb_json_text(vars, name) ?: plain, plain))
        return value;
    pb_json_set_text(vars, name, plain);
    return (pb_value){value.text, TEXT("${{ %s }}", name)};
}

void pb_importing_args(pb_importing *self, pb_variables *variables)
{
    PB_AUTO(pb_strings) words = pb_words_split(self->at->rest);
    PB_EACH (word, words) {
        const char *name = TEXT("%.*s", (int)strcspn(*word, "="), *word),
                   *usual = strchr(*word, '=');
        const char *given = pb_env_get(&self->options->sets, name);
        const pb_variable *global = pb_variable_find(&self->global_args, name);
        pb_value value = global ? global->value : (pb_value){0};
        if (usual)
            value = expand_with(self, variables, usual + 1);
        if (given)
            value = pb_value_of(self->pool, pb_pool_own(self->pool, pb_url_redact(given)));
        if (given && !pb_equal(given, value.text))
            pb_importing_note(self, false, "the login in %s is left out; give it with --set", name);
        if (value.text)
            pb_variable_define(
                variables, (pb_variable){name, declare(self, name, follow_archs(self, name, value)),
                                         PB_FROM_ARG});
    }
}

/* One line sees the values from before it. */
pb_variables pb_importing_pairs(pb_importing *self)
{
    const char *rest = self->at->rest;
    size_t first = strcspn(rest, " \t");
    PB_AUTO(pb_strings) words = {0};
    if (strcspn(rest, "=") < first)
        words = pb_words_split(rest);
    else
        pb_strings_addf(&words, "%.*s=%s", (int)first, rest,
                        rest + first + strspn(rest + first, " \t"));
    pb_variables pairs = {0};
    PB_EACH (word, words) {
        const char *value = strchrnul(*word, '=');
        PB_PUSH(
            pairs,
            (pb_variable){pb_importing_expand(self, TEXT("%.*s", (int)(value - *word), *word)).text,
                          pb_importing_expand(self, value + (*value != '\0')), PB_FROM_ENV});
    }
    pb_pool_own(self->pool, pairs.items);
    return pairs;
}

void pb_importing_env(pb_importing *self)
{
    pb_variables pairs = pb_importing_pairs(self);
    PB_EACH (pair, pairs) {
        pair->value = follow_archs(self, pair->name, pair->value);
        pb_variable_define(&self->variables, *pair);
    }
}
