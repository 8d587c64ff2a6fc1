#include "build/config.h"

#include "build/environment.h"

static int set_command(const pb_build *build, json_t *settings, const char *key,
                       const pb_command_line *command)
{
    PB_AUTO(pb_strings) words = {0};
    PB_EACH (text, command->words) {
        char *word;
        PB_TRY(pb_environment_expand(build, &build->arch, *text, &word));
        pb_strings_take(&words, word);
    }
    if (command->given)
        json_object_set_new(settings, key, pb_json_from_strings(&words));
    return 0;
}

/* A base that primusbuild built with hooks has this entrypoint already. */
static void put_hooks_in_front(json_t *settings)
{
    json_t *words = json_pack("[s, s, s, s]", PB_NODE_PROGRAM, "hook", "run", "--");
    json_t *given = json_object_get(settings, "Entrypoint");
    if (pb_equal(pb_path_name(json_string_value(json_array_get(given, 0)) ?: ""), "primusbuild") &&
        json_equal(json_array_get(given, 1), json_array_get(words, 1)))
        json_array_clear(words);
    json_array_extend(words, given);
    json_object_set_new(settings, "Entrypoint", words);
}

bool pb_config_has_build_record(const pb_build *build)
{
    return !build->recipe->is_dockerfile || build->recipe->hooks.count;
}

int pb_config_settings(const pb_build *build, json_t **result)
{
    const pb_recipe *recipe = build->recipe;
    const json_t *inherited = json_object_get(build->base->image.config, "config");
    json_t *settings = *result =
        json_is_object(inherited) ? json_deep_copy(inherited) : json_object();
    PB_AUTO(pb_strings) env = {0};
    pb_strings_extend(&env, (const char *const *)build->base_env.items);
    PB_TRY(pb_environment_apply_exports(build, &recipe->shipped, &env));
    PB_TRY(pb_environment_apply(build, &build->arch, &recipe->env, &env));
    json_object_set_new(settings, "Env", pb_json_from_strings(&env));
    /* The base's command was meant for the base's entrypoint. */
    if (recipe->entrypoint.given)
        json_object_del(settings, "Cmd");
    PB_TRY(set_command(build, settings, "Entrypoint", &recipe->entrypoint));
    PB_TRY(set_command(build, settings, "Cmd", &recipe->cmd));
    if (recipe->hooks.count)
        put_hooks_in_front(settings);
    pb_json_set_text(settings, "WorkingDir", recipe->workdir.text);
    pb_json_set_text(settings, "User", recipe->user.text);
    if (!pb_config_has_build_record(build))
        return 0;
    json_t *labels = pb_json_member(settings, "Labels", json_object());
    PB_EACH (label, recipe->labels) {
        PB_AUTO_FREE char *value = NULL;
        PB_TRY(pb_environment_expand(build, &build->arch, label->value, &value));
        pb_json_set_text(labels, label->name, value);
    }
    return 0;
}
