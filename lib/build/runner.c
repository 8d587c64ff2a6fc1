#include "build/runner.h"

#include "sandbox/boundary.h"
#include "sandbox/stack.h"

int pb_runner_open_log(pb_runner *runner)
{
    pb_step *step = runner->step;
    /* A step has no key while it is pinned or opened by `run`, and its name alone is not unique. */
    pb_digest name = *step->key.text ? step->key : pb_step_family(step);
    runner->log_path =
        pb_format("%s/%s-%.12s.log", step->build->store.logs, step->name, pb_digest_hex(&name));
    step->log_path = pb_build_text(step->build, "%s", runner->log_path);
    return runner->log = pb_file_open(runner->log_path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND);
}

int pb_runner_open_plain(pb_runner *runner, pb_step *step)
{
    *runner = (pb_runner){step, .log = -1};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&step->below, &stack));
    PB_TRY(pb_runner_open_log(runner));
    return pb_sandbox_open_plain(&runner->sandbox, step->build->store.work.path, &stack);
}

void pb_runner_release(pb_runner *runner)
{
    if (!runner->step)
        return;
    pb_sandbox_release(&runner->sandbox);
    pb_strings_release(&runner->env);
    pb_account_release(&runner->account);
    pb_volumes_release(&runner->volumes);
    PB_EACH (secret, runner->secrets)
        pb_buffer_release(secret);
    free(runner->secrets.items);
    pb_secret_values_release(&runner->secret_values);
    pb_close_descriptor(&runner->log);
    free(runner->log_path);
    *runner = (pb_runner){0};
}

char *pb_runner_find_program(const pb_runner *runner, const char *name)
{
    PB_AUTO(pb_strings) stack = {0};
    pb_strings_extend(&stack, (const char *const *)runner->sandbox.stack.items);
    pb_strings_extend(&stack, PB_ARGV(runner->sandbox.upper));
    PB_AUTO(pb_strings) folders = pb_split(pb_env_get(&runner->env, "PATH") ?: "", ":");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, name);
        if (pb_after(path, PB_INSIDE "/") ? pb_boundary_has(&runner->sandbox, path)
                                          : pb_stack_has(&stack, path))
            return PB_STEAL(path);
    }
    return NULL;
}

bool pb_runner_has_program(const pb_runner *runner, const char *name)
{
    PB_AUTO_FREE char *path = pb_runner_find_program(runner, name);
    return path != NULL;
}

int pb_runner_has_module(pb_runner *runner, const char *module)
{
    if (!pb_runner_has_program(runner, "python3"))
        return 0;
    int status = pb_runner_try(runner, PB_ARGV("python3", "-c", PB_FIND_MODULE, module));
    return status < 0 ? -1 : status == 0;
}

void pb_runner_default_env(pb_runner *runner, const char *name, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(value, format);
    if (!pb_env_get(&runner->env, name))
        pb_env_set(&runner->env, name, value);
}

void pb_runner_prepend_path(pb_runner *runner, const char *name, const char *path)
{
    const char *old = pb_env_get(&runner->env, name) ?: "";
    PB_AUTO_FREE char *value = pb_format("%s%s%s", path, *old ? ":" : "", old);
    pb_env_set(&runner->env, name, value);
}

const char *pb_runner_inside(const pb_runner *runner, const char *name)
{
    return pb_pool_own(runner->step->build->pool, pb_sandbox_inside(&runner->sandbox, name));
}
