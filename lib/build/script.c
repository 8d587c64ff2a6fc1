#include "build/script.h"

#include "build/environment.h"

static const char *const phase_names[] = {"pre", "run", "post"};

int pb_script_describe(pb_script *script, const pb_component *component, const pb_arch_list *arch,
                       pb_step *step)
{
    const pb_texts *phases[] = {&component->pre, &component->run, &component->post};
    for (size_t i = 0; i < PB_COUNT(phases); i++) {
        PB_EACH (text, *phases[i]) {
            char *command;
            PB_TRY(pb_environment_expand(step->build, arch, *text, &command));
            pb_strings_take(&script->phases[i], command);
        }
        PB_AUTO_JSON json_t *commands = pb_json_from_strings(&script->phases[i]);
        PB_AUTO_FREE char *name = pb_format("the %s script", phase_names[i]);
        if (phases[i]->count)
            pb_step_input(step, name, "%s", pb_json_digest(commands).text);
    }
    const pb_texts *shell =
        component->shell.count ? &component->shell : &step->build->recipe->shell;
    PB_EACH (word, *shell)
        pb_strings_add(&script->shell, word->text);
    PB_AUTO_JSON json_t *words = pb_json_from_strings(&script->shell);
    if (shell->count)
        pb_step_input(step, "the shell", "%s", pb_json_digest(words).text);
    return 0;
}

static int run_text(const pb_script *script, pb_job *job, const char *text)
{
    PB_AUTO(pb_strings) argv = {0};
    if (script->shell.count)
        pb_strings_extend(&argv, (const char *const *)script->shell.items);
    else if (pb_job_has_program(job, "bash"))
        pb_strings_extend(&argv, PB_ARGV("bash", "-eo", "pipefail"));
    else
        pb_strings_extend(&argv, PB_ARGV(pb_job_has_program(job, "sh") ? "sh" : "/bin/sh", "-e"));
    const char *last = argv.items[argv.count - 1];
    if (*last != '-' || last[1] == '-' || !pb_ends_with(last, "c"))
        pb_strings_add(&argv, "-c");
    pb_strings_add(&argv, text);
    return pb_job_run(job, "the build", (const char *const *)argv.items);
}

static bool has_posix_shell(const pb_script *script)
{
    PB_AUTO(pb_strings) shells = pb_split("sh bash dash ash ksh zsh", " ");
    bool found = !script->shell.count;
    PB_EACH (word, script->shell)
        found |= pb_strings_has(&shells, pb_path_name(*word));
    return found;
}

/* All commands share one shell, so that a variable that pre exports is there for run. The status
 * is checked after each, because -e lets a failed `a && b` pass. */
int pb_script_run(const pb_script *script, pb_job *job)
{
    PB_AUTO_FREE char *dir = pb_shell_quote(job->dir);
    PB_AUTO(pb_buffer) text = {0};
    bool posix = has_posix_shell(script);
    for (size_t i = 0; i < PB_COUNT(script->phases); i++)
        PB_EACH (command, script->phases[i]) {
            if (!posix) {
                PB_TRY(run_text(script, job, *command));
                continue;
            }
            if (text.size)
                pb_buffer_printf(&text, "\nprimusbuild_status=$?; [ $primusbuild_status = 0 ] || "
                                        "exit $primusbuild_status\n");
            if (text.size && command == script->phases[i].items)
                pb_buffer_printf(&text, "cd %s\n", dir);
            pb_buffer_printf(&text, "%s\n", *command);
        }
    return text.size ? run_text(script, job, text.data) : 0;
}

void pb_script_release(pb_script *script)
{
    for (size_t i = 0; i < PB_COUNT(script->phases); i++)
        pb_strings_release(&script->phases[i]);
    pb_strings_release(&script->shell);
}
