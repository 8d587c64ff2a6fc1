#include "build/component/build_system.h"

#include "build/component/workspace.h"
#include "build/environment.h"
#include "sandbox/boundary.h"

enum { STATUS_NOT_FOUND = 127 };

int pb_build_system_describe(pb_component_step *self, pb_step *step)
{
    const pb_build_script *system = pb_build_script_of(self->component->system);
    const pb_build_options_text *options = &self->component->options;
    if (!system->name)
        return 0;
    pb_step_input(step, "build_system", "%s", system->name);
    if (options->line.text) {
        PB_AUTO_FREE char *line = NULL;
        PB_TRY(pb_environment_expand(step->build, &self->arch, options->line, &line));
        if (strpbrk(line, "\"'"))
            return pb_fail_at(options->line.at,
                              "no shell reads these quotes; write the options as a list");
        self->options = pb_split(line, " \t\n");
    }
    PB_EACH (setting, options->values) {
        PB_AUTO_FREE char *value = NULL;
        PB_TRY(pb_environment_expand(step->build, &self->arch, setting->value, &value));
        pb_strings_take(&self->options,
                        pb_build_script_option(self->component->system, setting->name, value));
    }
    return pb_commands_describe(&options->arguments, &self->arch, step, "options", &self->options);
}

static int check_source(const pb_component_step *self, const pb_runner *runner)
{
    const pb_build_script *system = pb_build_script_of(self->component->system);
    PB_AUTO(pb_strings) files = pb_split(system->files, " ");
    bool found = self->options.count && self->component->system == PB_MAKE; /* such as -C or -f */
    PB_EACH (file, files) {
        PB_AUTO_FREE char *path = pb_path_join(runner->dir, *file);
        found |= pb_boundary_has(&runner->sandbox, path);
    }
    return found ? 0
                 : pb_fail("build is %s, but the source has no %s; set subdir, or another build",
                           system->name, files.items[0]);
}

static int explain_failure(const pb_runner *runner, const pb_build_command *command, int status)
{
    if (status == STATUS_NOT_FOUND && command->tool &&
        !pb_runner_has_program(runner, command->tool))
        return pb_fail("the build needs %s; %s", command->tool,
                       runner->sandbox.on_host ? "install it, or load its module"
                                               : "add its package under build_packages");
    (void)pb_runner_failure(runner, command->what, status);
    const char *log = pb_error_message();
    if (command->stage == PB_COMPILE && pb_equal(command->tool, "python3") &&
        (strstr(log, "No module named") || strstr(log, "Cannot import") ||
         strstr(log, "bdist_wheel'")))
        return pb_hint(
            "the build is not isolated, so pip, wheel and all that it imports must be installed");
    return -1;
}

/* This uses plain sh. It is never the component's own shell, and bash would read $BASH_ENV. */
static int run(const pb_step *step, pb_runner *runner, const pb_build_command *command)
{
    const pb_component_step *self = step->detail;
    PB_AUTO_FREE char *prefix = pb_shell_quote(step->build->recipe->prefix);
    PB_AUTO_FREE char *objects = pb_shell_quote(pb_workspace_objects(step, runner));
    PB_AUTO_FREE char *text =
        pb_build_script_substitute(command->text, (pb_build_dirs){prefix, objects});
    PB_AUTO(pb_strings) argv = {0};
    pb_strings_extend(&argv, PB_ARGV(pb_plain_shell(runner), "-ec", text, "sh"));
    pb_strings_extend(&argv, (const char *const *)self->options.items);
    int status = pb_runner_try(runner, (const char *const *)argv.items);
    return status > 0 ? explain_failure(runner, command, status) : status;
}

static void set_preset(const pb_step *step, pb_runner *runner,
                       const struct pb_build_default *preset)
{
    if (!preset->variable || (preset->tool && !pb_runner_has_program(runner, preset->tool)))
        return;
    pb_build_dirs dirs = {step->build->recipe->prefix, pb_workspace_objects(step, runner)};
    PB_AUTO_FREE char *value = pb_build_script_substitute(preset->value, dirs);
    pb_runner_default_env(runner, preset->variable, "%s", value);
}

int pb_build_system_run(const pb_step *step, pb_runner *runner, pb_build_stage stage)
{
    const pb_component_step *self = step->detail;
    const pb_build_script *system = pb_build_script_of(self->component->system);
    if (stage == PB_CONFIGURE)
        PB_TRY(check_source(self, runner));
    set_preset(step, runner, &system->preset);
    for (const pb_build_command *command = system->commands; command->text; command++)
        if (command->stage == stage)
            PB_TRY(run(step, runner, command));
    return 0;
}
