/* Steps become components, each of which needs the one before. */
#include "dockerfile/importing.h"

const char pb_import_step_variables[] =
    "HOME PREFIX JOBS MAX_JOBS CMAKE_BUILD_PARALLEL_LEVEL SOURCE_DATE_EPOCH DEBIAN_FRONTEND "
    "PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PIP_BREAK_SYSTEM_PACKAGES CUDAARCHS "
    "CMAKE_HIP_ARCHITECTURES";

/* Unsets variables that a component gets and a RUN does not. PREFIX and the arch variables always
 * go, because build files read them implicitly. The others go only if the command names them, since
 * they do not change what is built. */
static const char *unset_component_variables(pb_importing *self, const pb_import_step *step)
{
    PB_AUTO(pb_strings) archs = {0};
    pb_arch_list_export(&self->arch, &archs);
    PB_AUTO(pb_strings) names = pb_split(pb_import_step_variables, " ");
    PB_AUTO(pb_strings) unset = {0};
    PB_EACH (name, names)
        if (!pb_equal(*name, "HOME") && !pb_env_get(&archs, *name) &&
            (pb_equal(*name, "PREFIX") || pb_script_has_name(step->text, *name)))
            pb_strings_add(&unset, *name);
    PB_EACH (variable, archs)
        pb_strings_take(&unset, pb_copy_n(*variable, strcspn(*variable, "=")));
    const char *name;
    json_t *value;
    json_object_foreach (step->env, name, value)
        pb_strings_remove(&unset, name);
    PB_AUTO_FREE char *words = pb_strings_join(&unset, " ");
    return unset.count ? TEXT("unset %s\n", words) : "";
}

static void add_step(pb_importing *self, json_t *component, const pb_import_step *step)
{
    const char *name;
    json_t *value, *run = pb_json_member(component, "run", json_array());
    json_object_foreach (step->keys, name, value) {
        if (!json_is_array(value)) {
            json_object_set(component, name, value);
            continue;
        }
        json_t *list = pb_json_member(component, name, json_array());
        PB_AUTO(pb_strings) secrets = pb_json_to_strings(pb_equal(name, "secrets") ? list : NULL);
        PB_JSON_EACH (item, value)
            if (!secrets.count || !pb_strings_has(&secrets, json_string_value(item)))
                json_array_append(list, item);
    }
    if (!step->command)
        return;
    PB_AUTO(pb_buffer) text = {0};
    pb_buffer_printf(&text, "(\n%s", unset_component_variables(self, step));
    json_object_foreach (json_object_get(component, "env") ? NULL : step->env, name, value)
        pb_buffer_printf(&text, "export %s=%s\n", name,
                         pb_importing_word(self, (pb_value){"", json_string_value(value)}));
    pb_buffer_printf(&text, "%s\n)", step->command);
    json_array_append_new(run, json_string_nocheck(text.data));
    json_array_extend(run, step->after);
}

static json_t *component_of(pb_importing *self, pb_import_step **steps, size_t count)
{
    json_t *component = json_object();
    bool is_verified = false;
    /* If the component has one command, that command's variables become the component's `env`. */
    const pb_import_step *last = steps[count - 1];
    if (json_object_size(last->env) && (count == 1 || (count == 2 && steps[0]->joins_next)))
        json_object_set(component, "env", last->env);
    for (size_t i = 0; i < count; i++) {
        add_step(self, component, steps[i]);
        is_verified |= steps[i]->is_verified;
    }
    json_t *run = json_object_get(component, "run");
    PB_AUTO(pb_strings) commands = pb_json_to_strings(run);
    PB_AUTO_FREE char *all = pb_strings_join(&commands, "\n");
    const char *start =
        TEXT("%s%s", pb_importing_functions(self, all),
             strstr(all, "PRIMUSBUILD_SOURCES") ? "export PRIMUSBUILD_SOURCES=\"$PWD\"\n" : "");
    if (*start)
        json_array_insert_new(run, 0, json_stringn(start, strlen(start) - 1));
    /* Docker keeps everything that a command writes, and checks none of it. */
    pb_json_set_text(component, "owner", "keep");
    pb_json_set_text(component, "keep_cache", "*");
    pb_json_set_text(component, "optional_libraries", "*");
    if (self->arch.count)
        json_object_set_new(component, "device_code",
                            json_pack("{s:s}", "ignore", is_verified ? "*-packages/nvidia" : "*"));
    return component;
}

/* Adds a component and returns its name. If an earlier chain has an equal one, that is reused. */
static const char *place(pb_importing *self, const pb_import_chain *chain, const char *name,
                         const char *previous, json_t *keys)
{
    json_t *components = pb_json_member(self->recipe, "components", json_object());
    PB_AUTO_JSON json_t *component = json_pack("{s:s*}", "needs", previous);
    json_object_update_new(component, keys);
    const char *plain = name;
    for (int variant = 2; json_object_get(components, name);
         name = TEXT("%s-%d", plain, variant++)) {
        PB_AUTO_JSON json_t *other = json_copy(json_object_get(components, name));
        json_object_del(other, "ship");
        if (json_equal(other, component))
            return name;
    }
    if (chain->name)
        pb_json_set_text(component, "ship", "false");
    json_object_set(components, name, component);
    return name;
}

static void add_chain(pb_importing *self, const pb_import_chain *chain)
{
    const char *previous = NULL;
    PB_EACH (step, chain->installs)
        previous = place(self, chain, TEXT("line%d-packages", (*step)->line), previous,
                         json_incref((*step)->keys));
    pb_import_step **steps = chain->steps.items;
    size_t first_in_tmp = SIZE_MAX, last_in_tmp = 0;
    for (size_t i = 0; i < chain->steps.count; i++)
        if (steps[i]->names_tmp)
            first_in_tmp = PB_MIN(first_in_tmp, last_in_tmp = i);
    for (size_t start = 0, i = 0; i < chain->steps.count; i++) {
        bool is_last = i + 1 == chain->steps.count;
        if (!is_last && (steps[i]->joins_next || steps[i + 1]->joins_previous ||
                         (i >= first_in_tmp && i < last_in_tmp)))
            continue;
        size_t named = start;
        while (named < i && steps[named]->joins_next)
            named++;
        json_t *keys = component_of(self, steps + start, i + 1 - start);
        if (is_last && chain->name)
            json_object_set(keys, "artifacts", chain->artifacts);
        previous = place(self, chain,
                         is_last && chain->name ? chain->name : TEXT("line%d", steps[named]->line),
                         previous, keys);
        start = i + 1;
    }
    if (!chain->name && first_in_tmp != SIZE_MAX)
        pb_importing_note_at(self, steps[last_in_tmp]->line,
                             "what is still in /tmp after this line does not ship");
    if (!chain->name && chain->apt_lists_line)
        pb_importing_note_at(self, chain->apt_lists_line,
                             "apt's lists, which Docker would keep, do not ship");
}

/* Packages that every component builds on become the recipe's top-level packages. */
static void lift_packages(pb_importing *self, json_t *components)
{
    const char *name, *first = NULL;
    json_t *component;
    json_object_foreach (components, name, component)
        if (!json_object_get(component, "needs"))
            first = first ? "" : TEXT("%s", name);
    json_t *root = json_object_get(components, first ?: "");
    if (!json_object_get(root, "packages") || json_object_get(root, "ship"))
        return;
    json_object_set(self->recipe, "packages", json_object_get(root, "packages"));
    json_object_del(components, first);
    json_object_foreach (components, name, component)
        if (pb_equal(pb_json_text(component, "needs"), first))
            json_object_del(component, "needs");
}

void pb_importing_components(pb_importing *self)
{
    json_t *recipe = self->recipe;
    PB_AUTO(pb_strings) archs = {0};
    pb_arch_list_spell(&self->arch, "all", &archs);
    if (archs.count)
        json_object_set_new(recipe, "gpu",
                            json_pack("{s:o}", "arch", pb_json_from_strings(&archs)));
    json_object_update_new(recipe, json_pack("{s:[s, s], s:s, s:{}, s:{}}", "shell", "/bin/sh",
                                             "-c", "pip_check", "warn", "packages", "components"));
    PB_EACH (chain, self->chains)
        add_chain(self, *chain);
    lift_packages(self, json_object_get(recipe, "components"));
    json_object_update(recipe, self->chains.items[0]->settings);
    for (const char *const *key = PB_ARGV("vars", "packages", "components"); *key; key++)
        if (!json_object_size(json_object_get(recipe, *key)))
            json_object_del(recipe, *key);
}
