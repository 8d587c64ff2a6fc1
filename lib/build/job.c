#include "build/job.h"

#include "sandbox/boundary.h"
#include "sandbox/stack.h"

int pb_job_open_log(pb_job *job)
{
    pb_step *step = job->step;
    /* A step has no key while it is pinned or opened by `run`, and its name alone is not unique. */
    pb_digest name = *step->key.text ? step->key : pb_step_family(step);
    job->log_path =
        pb_format("%s/%s-%.12s.log", step->build->store.logs, step->name, pb_digest_hex(&name));
    step->log_path = pb_build_text(step->build, "%s", job->log_path);
    return job->log = pb_file_open(job->log_path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND);
}

int pb_job_open_plain(pb_job *job, pb_step *step)
{
    *job = (pb_job){step, .log = -1};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&step->below, &stack));
    PB_TRY(pb_job_open_log(job));
    return pb_sandbox_open_plain(&job->sandbox, step->build->store.work.path, &stack);
}

void pb_job_release(pb_job *job)
{
    if (!job->step)
        return;
    pb_sandbox_release(&job->sandbox);
    pb_strings_release(&job->env);
    pb_account_release(&job->account);
    pb_volumes_release(&job->volumes);
    PB_EACH (secret, job->secrets)
        pb_buffer_release(secret);
    free(job->secrets.items);
    pb_secret_values_release(&job->secret_values);
    pb_close_descriptor(&job->log);
    free(job->log_path);
    *job = (pb_job){0};
}

char *pb_job_find_program(const pb_job *job, const char *name)
{
    PB_AUTO(pb_strings) stack = {0};
    pb_strings_extend(&stack, (const char *const *)job->sandbox.stack.items);
    pb_strings_extend(&stack, PB_ARGV(job->sandbox.upper));
    PB_AUTO(pb_strings) folders = pb_split(pb_env_get(&job->env, "PATH") ?: "", ":");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, name);
        if (pb_after(path, PB_INSIDE "/") ? pb_boundary_has(&job->sandbox, path)
                                          : pb_stack_has(&stack, path))
            return PB_STEAL(path);
    }
    return NULL;
}

bool pb_job_has_program(const pb_job *job, const char *name)
{
    PB_AUTO_FREE char *path = pb_job_find_program(job, name);
    return path != NULL;
}

int pb_job_has_module(pb_job *job, const char *module)
{
    if (!pb_job_has_program(job, "python3"))
        return 0;
    int status = pb_job_try(job, PB_ARGV("python3", "-c", PB_FIND_MODULE, module));
    return status < 0 ? -1 : status == 0;
}

void pb_job_default(pb_job *job, const char *name, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(value, format);
    if (!pb_env_get(&job->env, name))
        pb_env_set(&job->env, name, value);
}

void pb_job_prepend(pb_job *job, const char *name, const char *path)
{
    const char *old = pb_env_get(&job->env, name) ?: "";
    PB_AUTO_FREE char *value = pb_format("%s%s%s", path, *old ? ":" : "", old);
    pb_env_set(&job->env, name, value);
}

const char *pb_job_inside(const pb_job *job, const char *name)
{
    return pb_pool_own(job->step->build->pool, pb_sandbox_inside(&job->sandbox, name));
}
