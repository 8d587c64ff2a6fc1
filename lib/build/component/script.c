#include "build/component/script.h"

#include "build/environment.h"
#include "sandbox/boundary.h"

int pb_commands_describe(const pb_texts *texts, const pb_arch_list *arch, pb_step *step,
                         const char *name, pb_strings *commands)
{
    PB_EACH (text, *texts) {
        char *command;
        PB_TRY(pb_environment_expand(step->build, arch, *text, &command));
        pb_strings_take(commands, command);
    }
    PB_AUTO_JSON json_t *all = pb_json_from_strings(commands);
    if (commands->count)
        pb_step_input(step, name, "%s", pb_json_digest(all).text);
    return 0;
}

int pb_script_describe(pb_script *script, const pb_component *component, const pb_arch_list *arch,
                       pb_step *step)
{
    static const char *const names[] = {"pre", "run", PB_POST_INPUT};
    const pb_texts *phases[] = {&component->pre, &component->run, &component->post};
    for (size_t i = 0; i < PB_COUNT(phases); i++)
        PB_TRY(pb_commands_describe(phases[i], arch, step, names[i], &script->phases[i]));
    const pb_texts *shell =
        component->shell.count ? &component->shell : &step->build->recipe->shell;
    PB_EACH (word, *shell)
        pb_strings_add(&script->shell, word->text);
    return pb_commands_describe(&(pb_texts){0}, arch, step, "shell", &script->shell);
}

void pb_script_release(pb_script *script)
{
    for (size_t i = 0; i < PB_COUNT(script->phases); i++)
        pb_strings_release(&script->phases[i]);
    pb_strings_release(&script->shell);
}

void pb_shell_add_c_option(pb_strings *shell)
{
    const char *last = shell->items[shell->count - 1];
    if (*last != '-' || last[1] == '-' || !pb_ends_with(last, "c"))
        pb_strings_add(shell, "-c");
}

const char *pb_plain_shell(const pb_runner *runner)
{
    return pb_runner_has_program(runner, "sh") ? "sh" : "/bin/sh";
}

int pb_script_try(const pb_script *script, pb_runner *runner, const char *command)
{
    PB_AUTO(pb_strings) argv = {0};
    if (script->shell.count)
        pb_strings_extend(&argv, (const char *const *)script->shell.items);
    else if (pb_runner_has_program(runner, "bash"))
        pb_strings_extend(&argv, PB_ARGV("bash", "-eo", "pipefail"));
    else
        pb_strings_extend(&argv, PB_ARGV(pb_plain_shell(runner), "-e"));
    pb_shell_add_c_option(&argv);
    pb_strings_add(&argv, command);
    return pb_runner_try(runner, (const char *const *)argv.items);
}

static int run_text(const pb_script *script, pb_runner *runner, const char *text)
{
    int status = pb_script_try(script, runner, text);
    return status > 0 ? pb_runner_failure(runner, "the build", status) : status;
}

bool pb_is_posix_shell(const pb_strings *shell)
{
    PB_AUTO(pb_strings) shells = pb_split("sh bash dash ash ksh zsh", " ");
    bool found = !shell->count;
    PB_EACH (word, *shell)
        found |= pb_strings_has(&shells, pb_path_name(*word));
    return found;
}

static int adopt_environment(pb_runner *runner)
{
    const char *path = pb_runner_inside(runner, "environment");
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_boundary_read(&runner->sandbox, path, 16 << 20, &text));
    PB_TRY(pb_boundary_put(&runner->sandbox, path, ""));
    if (!text.size) /* the script called `exit`, or the image has no cat */
        return 0;
    pb_strings_release(&runner->env);
    for (const char *at = text.data; at < text.data + text.size; at += strlen(at) + 1)
        if (!pb_after(at, "PWD=") && !pb_after(at, "_="))
            pb_strings_add(&runner->env, at);
    return 0;
}

int pb_script_run(const pb_script *script, pb_runner *runner, pb_phase first, pb_phase last)
{
    PB_AUTO_FREE char *dir = pb_shell_quote(runner->dir);
    PB_AUTO_FREE char *environment = pb_shell_quote(pb_runner_inside(runner, "environment"));
    PB_AUTO(pb_buffer) text = {0};
    bool posix = pb_is_posix_shell(&script->shell);
    for (pb_phase phase = first; phase <= last; phase++)
        PB_EACH (command, script->phases[phase]) {
            if (!posix) {
                PB_TRY(run_text(script, runner, *command));
                continue;
            }
            pb_buffer_printf(&text, "%s", text.size ? PB_STATUS_GUARD : "");
            /* The variables so far are noted for `run --step`, in case what follows fails. */
            if (text.size && command == script->phases[phase].items)
                pb_buffer_printf(&text, "cd %s; cat /proc/self/environ >%s 2>&- || :\n", dir,
                                 environment);
            pb_buffer_printf(&text, "%s\n", *command);
        }
    if (!text.size)
        return 0;
    if (last != PB_POST)
        pb_buffer_printf(&text, "%scat /proc/self/environ >%s\n", PB_STATUS_GUARD, environment);
    int result = run_text(script, runner, text.data);
    return adopt_environment(runner) < 0 ? -1 : result;
}
