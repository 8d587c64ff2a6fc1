/* The verb `run`: runs a command in the image or in a step's environment, and discards its
 * changes. */
#include "build/config.h"
#include "build/gpu_access.h"
#include "build/packages/recipe_job.h"
#include "core/progress.h"
#include "sandbox/stack.h"

#include <signal.h>

static int open_image(pb_build *build, pb_job *job, pb_sandbox_command *command)
{
    PB_TRY(pb_build_schedule(build));
    PB_TRY(pb_build_require_sandbox(build));
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&build->shipped, &stack));
    *job = (pb_job){build->shipped.items[0], .network = true, .log = -1};
    PB_TRY(pb_sandbox_open(&job->sandbox, build->store.work.path, &stack));
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(build, &settings));
    job->env = pb_json_to_strings(json_object_get(settings, "Env"));
    const char *dir = pb_json_text(settings, "WorkingDir") ?: "";
    job->dir = pb_build_text(build, "/%s", dir + (*dir == '/'));
    /* Runtimes make a working folder that the image lacks. */
    PB_AUTO_FREE char *resolved = NULL;
    PB_AUTO_FREE char *existing = pb_stack_find(&stack, job->dir, &resolved);
    PB_AUTO_FREE char *made = pb_path_join(job->sandbox.injected, resolved ?: "");
    if (!existing)
        PB_TRY(pb_make_directories(made));
    PB_TRY(pb_account_find(&stack, pb_json_text(settings, "User") ?: "", &job->account));
    pb_job_default(job, "HOME", "%s", job->account.home);
    command->account = job->account;
    return 0;
}

static int open_step(pb_build *build, const char *name, pb_job *job)
{
    pb_suggestion suggestion = {.word = name};
    PB_EACH (candidate, build->components) {
        pb_step *step = *candidate;
        pb_suggestion_offer(&suggestion, step->name);
        if (!pb_equal(step->name, name))
            continue;
        PB_TRY(pb_step_describe(step));
        PB_TRY(step->kind->fetch(step));
        PB_TRY(pb_job_open(job, step, &step->below));
        return step->kind->enter(step, job);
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
    PB_AUTO(pb_job) job = {0};
    pb_sandbox_command command = {argv, &job.env, .volumes = *volumes};
    PB_TRY(step ? open_step(build, step, &job) : open_image(build, &job, &command));
    own_writes(&command);
    PB_TRY(pb_gpus_hand_over(&job));
    const char *shell[] = {pb_job_has_program(&job, "bash") ? "bash" : "/bin/sh", NULL};
    command.argv = *argv ? argv : shell;
    command.dir = job.dir;
    command.network = job.network;
    if (pb_getenv("TERM"))
        pb_env_set(&job.env, "TERM", getenv("TERM"));
    pb_progress_stop();
    /* The terminal sends these to the command too, which decides what they mean. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    return pb_sandbox_run(&job.sandbox, &command);
}
