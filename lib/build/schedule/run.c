/* The verb `run`: runs a command in the image or in a step's environment, and discards its
 * changes. */
#include "build/config.h"
#include "build/gpu_access.h"
#include "build/packages/recipe_runner.h"
#include "core/progress.h"
#include "sandbox/stack.h"

#include <signal.h>

static int open_image(pb_build *build, pb_runner *runner, pb_sandbox_command *command)
{
    PB_TRY(pb_build_schedule(build));
    PB_TRY(pb_build_require_sandbox(build));
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&build->shipped, &stack));
    *runner = (pb_runner){build->shipped.items[0], .network = true, .log = -1};
    PB_TRY(pb_sandbox_open(&runner->sandbox, build->store.work.path, &stack));
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(build, &settings));
    runner->env = pb_json_to_strings(json_object_get(settings, "Env"));
    const char *dir = pb_json_text(settings, "WorkingDir") ?: "";
    runner->dir = pb_build_text(build, "/%s", dir + (*dir == '/'));
    /* Runtimes make a working folder that the image lacks. */
    PB_AUTO_FREE char *resolved = NULL;
    PB_AUTO_FREE char *existing = pb_stack_find(&stack, runner->dir, &resolved);
    PB_AUTO_FREE char *made = pb_path_join(runner->sandbox.injected, resolved ?: "");
    if (!existing)
        PB_TRY(pb_make_directories(made));
    PB_TRY(pb_account_find(&stack, pb_json_text(settings, "User") ?: "", &runner->account));
    pb_runner_default_env(runner, "HOME", "%s", runner->account.home);
    command->account = runner->account;
    return 0;
}

static int open_step(pb_build *build, const char *name, pb_runner *runner)
{
    if (build->recipe->is_dockerfile)
        return pb_fail_usage("--step opens only a recipe's components"),
               pb_hint("in a Dockerfile, end a stage before that line, and pass --target STAGE");
    pb_suggestion suggestion = {.word = name};
    PB_EACH (candidate, build->components) {
        pb_step *step = *candidate;
        pb_suggestion_offer(&suggestion, step->name);
        if (!pb_equal(step->name, name))
            continue;
        PB_TRY(pb_step_describe(step));
        PB_TRY(step->kind->fetch(step));
        PB_TRY(pb_runner_open(runner, step, &step->below));
        return step->kind->enter(step, runner);
    }
    (void)pb_fail_usage("--step takes a component, and the recipe has none named \"%s\"", name);
    return suggestion.best ? pb_hint("did you mean %s?", suggestion.best) : -1;
}

/* Root inside is the user outside. Any other id would leave files that the user cannot remove. */
static void own_writes(pb_sandbox_command *command)
{
    PB_EACH (volume, command->volumes)
        if (!volume->is_read_only && (command->account.uid || command->account.gid)) {
            pb_say("run: running as root and not as the image's user, so that the files written "
                   "to %s are yours",
                   volume->inside);
            command->account = (pb_account){0};
        }
}

int pb_build_run(pb_build *build, const char *step, const pb_volumes *volumes,
                 const char *const *argv)
{
    PB_AUTO(pb_runner) runner = {0};
    pb_sandbox_command command = {argv, &runner.env, .volumes = *volumes};
    PB_TRY(step ? open_step(build, step, &runner) : open_image(build, &runner, &command));
    own_writes(&command);
    PB_TRY(pb_gpus_mount(&runner));
    const char *shell[] = {pb_runner_has_program(&runner, "bash") ? "bash" : "/bin/sh", NULL};
    command.argv = *argv ? argv : shell;
    command.dir = runner.dir;
    command.network = runner.network;
    if (pb_getenv("TERM"))
        pb_env_set(&runner.env, "TERM", getenv("TERM"));
    pb_progress_stop();
    /* The terminal sends these to the command too, which decides what they mean. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    return pb_sandbox_run(&runner.sandbox, &command);
}
