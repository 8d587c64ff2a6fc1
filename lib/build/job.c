#include "build/job.h"

#include "build/component/proof.h"
#include "build/environment.h"
#include "build/packages/apt.h"
#include "build/packages/dpkg_status.h"
#include "build/packages/editable.h"
#include "build/secrets.h"
#include "core/progress.h"
#include "oci/layer_writer.h"
#include "sandbox/boundary.h"
#include "sandbox/stack.h"
#include "sandbox/tmp.h"
#include "source/http.h"

static int open_log(pb_job *job)
{
    pb_step *step = job->step;
    /* A step that is being pinned or visited has no key. */
    job->log_path = pb_format("%s/%s-%.12s.log", step->build->store.logs, step->name,
                              *step->key.text ? pb_digest_hex(&step->key) : "trial");
    step->log_path = pb_build_text(step->build, "%s", job->log_path);
    return job->log = pb_file_open(job->log_path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND);
}

int pb_job_open_unlinked(pb_job *job, pb_step *step, const pb_steps *below)
{
    *job = (pb_job){step, .log = -1};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_build_require_sandbox(step->build));
    PB_TRY(pb_steps_unpack(below, &stack));
    job->env = pb_environment_for_steps(step->build);
    PB_TRY(open_log(job));
    if (pb_build_is_on_host(step->build))
        return pb_sandbox_open_host(&job->sandbox, step->build->store.work.path);
    PB_TRY(pb_sandbox_open(&job->sandbox, step->build->store.work.path, &stack));
    PB_TRY(pb_apt_inject_settings(job));
    return pb_dpkg_status_write(below, &stack, job->sandbox.injected);
}

int pb_job_open(pb_job *job, pb_step *step, const pb_steps *below)
{
    PB_TRY(pb_job_open_unlinked(job, step, below));
    bool stale = false;
    for (size_t i = 1; i < below->count; i++)
        stale |= below->items[i]->trees.count > 0;
    return stale && !job->sandbox.on_host ? pb_job_link_libraries(job, false) : 0;
}

int pb_job_open_plain(pb_job *job, pb_step *step)
{
    *job = (pb_job){step, .log = -1};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&step->below, &stack));
    PB_TRY(open_log(job));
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

int pb_job_connect(pb_job *job)
{
    static const char *const passed[] = {"http_proxy",         "https_proxy", "no_proxy",
                                         "HTTP_PROXY",         "HTTPS_PROXY", "NO_PROXY",
                                         "PIP_DEFAULT_TIMEOUT"};
    static const char *const trusting[] = {"SSL_CERT_FILE", "PIP_CERT", "CURL_CA_BUNDLE",
                                           "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"};
    job->network = true;
    if (job->sandbox.on_host)
        return 0;
    for (size_t i = 0; i < PB_COUNT(passed); i++)
        if (pb_getenv(passed[i]) && !pb_env_get(&job->env, passed[i]))
            pb_env_set(&job->env, passed[i], getenv(passed[i]));
    if (pb_ca_bundle() && pb_file_exists(pb_ca_bundle())) {
        PB_AUTO_FREE char *copy = NULL;
        PB_TRY(pb_boundary_vacate(&job->sandbox, PB_CERTIFICATES, &copy));
        PB_TRY(pb_file_copy(pb_ca_bundle(), copy));
        for (size_t i = 0; i < PB_COUNT(trusting); i++)
            if (!pb_env_get(&job->env, trusting[i]))
                pb_env_set(&job->env, trusting[i], PB_CERTIFICATES);
    }
    return pb_apt_inject_settings(job);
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

int pb_job_link_libraries(pb_job *job, bool make_symlinks)
{
    const pb_strings *stack = &job->sandbox.stack;
    if (!pb_stack_has(stack, "/sbin/ldconfig") || !pb_stack_has(stack, "/etc/ld.so.conf"))
        return 0;
    return pb_job_run(job, "ldconfig", PB_ARGV("/sbin/ldconfig", make_symlinks ? NULL : "-X"));
}

static int pack(pb_job *job, pb_normal_form *form)
{
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_step_open_layer(job->step, form->bytes, &writer));
    PB_TRY(pb_layer_writer_add_tree(writer, job->sandbox.upper, pb_normal_form_set_owner, form));
    pb_layer layer;
    PB_TRY(pb_layer_writer_finish(writer, &layer));
    return pb_step_keep_layer(job->step, &layer,
                              form->differs_from_layer ? NULL : job->sandbox.upper);
}

int pb_job_commit(pb_job *job, const pb_layer_rules *rules)
{
    pb_step *step = job->step;
    if (rules->component)
        PB_TRY(pb_editable_check(job->sandbox.upper)
                   ?: pb_dpkg_status_take_changes(&job->sandbox, step->record));
    PB_AUTO(pb_normal_form) form = {rules, step->build->epoch};
    PB_TRY(pb_tmp_carry_deletions(&job->sandbox));
    PB_TRY(pb_normal_form_apply(&form, job->sandbox.upper, &job->sandbox.stack));
    PB_TRY(pb_secrets_check_layer(job));
    if (!step->ships)
        return pb_step_keep_tree(step, job->sandbox.upper);
    if (form.has_python_metadata)
        json_object_set_new(step->record, "python", json_true());
    pb_json_set_text(step->record, "driver", form.driver);
    PB_EACH (name, form.left_out) {
        PB_AUTO(pb_buffer) text = {0};
        pb_buffer_add(&text, *name, strlen(*name));
        pb_secrets_mask(job, &text);
        free(*name);
        *name = pb_copy(pb_buffer_text(&text));
    }
    if (form.left_out.count)
        json_object_set_new(step->record, "left_out", pb_json_from_strings(&form.left_out));
    if (rules->component)
        PB_TRY(pb_proof_gather(step, job->sandbox.upper));
    return pb_directory_is_empty(job->sandbox.upper) ? 0 : pack(job, &form);
}
