#include "build/node/rebuild_spec.h"

#include "build/component/build_script.h"
#include "build/component/component.h"
#include "build/component/parallelism.h"
#include "build/environment.h"
#include "core/progress.h"
#include "source/secrets.h"
#include "source/url.h"

enum { SPEC_FORMAT = 1 };

typedef struct {
    const pb_build *build;
    const pb_component *component;
    pb_masker masker;
} spec_writer;

static void spec_writer_release(spec_writer *self)
{
    pb_masker_release(&self->masker);
}

static bool holds_secret(spec_writer *self, const char *text)
{
    PB_EACH (secret, self->masker.values)
        if (strstr(text, *secret))
            return true;
    PB_AUTO_FREE char *public = pb_url_redact_words(text);
    return !pb_equal(public, text);
}

/* The text lives as long as the build. */
static int defer(spec_writer *self, pb_text given, const char **text)
{
    char *result;
    PB_TRY(pb_environment_defer(self->build, given, &result));
    *text = pb_pool_own(self->build->pool, result);
    return 0;
}

static int defer_command(spec_writer *self, pb_text given, const char **text)
{
    PB_TRY(defer(self, given, text));
    if (holds_secret(self, *text))
        return pb_fail_at(given.at,
                          "`rebuild: true` would ship the secret in this text; have it read a "
                          "variable under env, which does not ship");
    return 0;
}

static int add_commands(spec_writer *self, const pb_texts *commands, pb_buffer *script)
{
    PB_EACH (command, *commands) {
        const char *text;
        PB_TRY(defer_command(self, *command, &text));
        pb_buffer_printf(script, "%s\n" PB_STATUS_GUARD, text);
    }
    pb_buffer_printf(script, "%s", commands->count ? "cd \"$primusbuild_source\"\n" : "");
    return 0;
}

/* The rebuild passes the object folder in $OBJECTS. Many Makefiles use that name, so it is
 * unset. */
static void add_build_system(const pb_component *component, pb_buffer *script)
{
    pb_buffer_printf(script, "primusbuild_objects=$OBJECTS\nunset OBJECTS\n");
    pb_build_script_write(component->system,
                          (pb_build_dirs){"${{ prefix | quote }}", "\"$primusbuild_objects\""},
                          script);
}

static int write_script(spec_writer *self, const pb_strings *shell, json_t *spec)
{
    const pb_component *component = self->component;
    if (!pb_is_posix_shell(shell))
        return pb_fail_at(component->name.at,
                          "a rebuild takes a POSIX shell; leave out rebuild or shell");
    PB_AUTO(pb_strings) words = {0};
    pb_strings_extend(&words, (const char *const *)shell->items);
    if (words.count)
        pb_shell_add_c_option(&words);
    json_object_set_new(spec, "shell", pb_json_from_strings(&words));
    PB_AUTO(pb_buffer) script = {0};
    pb_buffer_printf(&script, "primusbuild_source=$PWD\n");
    PB_TRY(add_commands(self, &component->pre, &script));
    if (component->system)
        add_build_system(component, &script);
    PB_TRY(add_commands(self, &component->run, &script));
    PB_TRY(add_commands(self, &component->post, &script));
    pb_json_set_text(spec, "script", script.data);
    return 0;
}

static int write_options(spec_writer *self, json_t *spec)
{
    const pb_build_options_text *options = &self->component->options;
    const char *text;
    if (options->line.text) {
        PB_TRY(defer_command(self, options->line, &text));
        pb_json_set_text(spec, "option_line", text);
    }
    json_t *list = pb_json_member(spec, "options", json_array());
    PB_EACH (setting, options->values) {
        PB_TRY(defer_command(self, setting->value, &text));
        PB_AUTO_FREE char *option =
            pb_build_script_option(self->component->system, setting->name, text);
        json_array_append_new(list, json_string(option));
    }
    PB_EACH (argument, options->arguments) {
        PB_TRY(defer_command(self, *argument, &text));
        json_array_append_new(list, json_string(text));
    }
    return 0;
}

static int add_settings(spec_writer *self, const pb_settings *settings, json_t *list)
{
    static const char *const actions[] = {"set", "prepend", "append"};
    PB_EACH (setting, *settings) {
        const char *text;
        PB_TRY(defer(self, setting->value, &text));
        pb_masker_learn(&self->masker, setting->name, text);
        if (holds_secret(self, text))
            pb_say(
                "%s: warning: %s holds a secret, so a rebuild takes it from the job's environment",
                self->component->name.text, setting->name);
        else
            json_array_append_new(list, json_pack("{s:s, s:s, s:s}", "name", setting->name, "value",
                                                  text, "action", actions[setting->action]));
    }
    return 0;
}

static void write_sources(const pb_build *build, const pb_source_set *set, json_t *spec)
{
    const pb_pinned_source *only = set->sources.count == 1 ? set->sources.items : NULL;
    if (only && only->source->git.text) {
        PB_AUTO_FREE char *url = pb_url_redact(only->place);
        pb_json_set_text(spec, "git", url);
        pb_json_set_text(spec, "commit", only->commit.hex);
        pb_json_set_text(spec, "to", only->source->to.text);
        json_object_set_new(spec, "submodules", json_boolean(only->source->submodules));
        if (only->source->lfs)
            json_object_set_new(spec, "lfs", json_true());
        if (json_object_get(only->pin, "history"))
            pb_json_set_text(spec, "history", only->source->keep_git ? "kept" : "for the version");
    }
    pb_json_set_text(spec, "subdir", set->component->subdir.text);
    PB_EACH (patch, set->component->patches) {
        json_t *list = pb_json_member(spec, "patches", json_array());
        json_array_append_new(
            list, json_pack("{s:o, s:s*, s:o*}", "file",
                            json_sprintf("%zu-%s", json_array_size(list) + 1,
                                         pb_patch_file_name(build, patch)),
                            "subdir", patch->subdir.text, "strip",
                            patch->strip < 0 ? NULL : json_sprintf("%d", patch->strip)));
    }
}

static void write_rules(const pb_step *step, json_t *spec)
{
    const pb_component_step *built = step->detail;
    const pb_device_code_rules *rules = &built->component->device_code;
    PB_AUTO(pb_strings) arch = {0};
    pb_arch_list_spell(&built->arch, "all", &arch);
    PB_AUTO_FREE char *list = pb_strings_join(&arch, " ");
    pb_json_set_text(spec, "arch", list);
    json_t *ignore = json_array();
    PB_EACH (pattern, rules->ignore)
        json_array_append_new(ignore, json_string(pattern->text));
    json_object_set_new(spec, "device_code",
                        json_pack("{s:b, s:b, s:o}", "required", rules->required, "allow_ptx",
                                  rules->allow_ptx, "ignore", ignore));
    json_object_set_new(spec, "memory_per_job", json_integer((json_int_t)pb_memory_per_job(step)));
    PB_EACH (need, built->component->needs)
        json_array_append_new(pb_json_member(spec, "needs", json_array()),
                              json_string((*need)->name.text));
}

int pb_rebuild_spec_write(const pb_step *component, json_t *spec)
{
    const pb_component_step *built = component->detail;
    const pb_recipe *recipe = component->build->recipe;
    PB_AUTO(spec_writer) self = {component->build, built->component};
    PB_EACH (variable, recipe->vars)
        pb_masker_learn(&self.masker, variable->name, variable->value.text);
    json_object_set_new(spec, "rebuild", json_integer(SPEC_FORMAT));
    write_sources(component->build, &built->sources, spec);
    write_rules(component, spec);
    PB_TRY(write_script(&self, &built->script.shell, spec));
    PB_TRY(write_options(&self, spec));
    PB_TRY(add_settings(&self, &recipe->build_env, pb_json_member(spec, "env", json_array())));
    PB_TRY(add_settings(&self, &built->component->env, json_object_get(spec, "env")));
    return add_settings(&self, &built->component->exports,
                        pb_json_member(spec, "exports", json_array()));
}
