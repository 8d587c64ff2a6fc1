#include "build/job.h"

#include "build/apt.h"
#include "build/dpkg_status.h"
#include "build/environment.h"
#include "core/progress.h"
#include "oci/layer_writer.h"
#include "sandbox/stack.h"
#include "source/http.h"
#include "source/url.h"

enum { TAIL_BYTES = 16 << 10, TAIL_LINES = 25, TAIL_COLUMNS = 400, LONGEST_LOGIN = 8 << 10 };

static int open_log(pb_job *job)
{
    const pb_step *step = job->step;
    /* A step that is being pinned or visited has no key. */
    job->log_path = pb_format("%s/%s-%.12s.log", step->build->store.logs, step->name,
                              *step->key.text ? pb_digest_hex(&step->key) : "trial");
    return job->log = pb_file_open(job->log_path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND);
}

int pb_job_open(pb_job *job, pb_step *step, const pb_steps *below)
{
    *job = (pb_job){step, .log = -1};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(below, &stack));
    PB_TRY(pb_sandbox_open(&job->sandbox, step->build->store.work.path, &stack));
    PB_TRY(open_log(job));
    job->env = pb_environment_for_steps(step->build);
    PB_TRY(pb_apt_inject_settings(job));
    PB_TRY(pb_dpkg_status_write(below, &stack, job->sandbox.injected));
    bool stale = false;
    for (size_t i = 1; i < below->count; i++)
        stale |= below->items[i]->trees.count > 0;
    return stale ? pb_job_link_libraries(job, false) : 0;
}

void pb_job_release(pb_job *job)
{
    if (!job->step)
        return;
    pb_sandbox_release(&job->sandbox);
    pb_strings_release(&job->env);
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
    for (size_t i = 0; i < PB_COUNT(passed); i++)
        if (pb_getenv(passed[i]) && !pb_env_get(&job->env, passed[i]))
            pb_env_set(&job->env, passed[i], getenv(passed[i]));
    if (pb_ca_bundle() && pb_file_exists(pb_ca_bundle())) {
        PB_AUTO_FREE char *copy = pb_path_join(job->sandbox.own, pb_path_name(PB_CERTIFICATES));
        PB_TRY(pb_file_copy(pb_ca_bundle(), copy));
        for (size_t i = 0; i < PB_COUNT(trusting); i++)
            if (!pb_env_get(&job->env, trusting[i]))
                pb_env_set(&job->env, trusting[i], PB_CERTIFICATES);
    }
    return pb_apt_inject_settings(job);
}

int pb_job_log(pb_job *job, const char *text)
{
    return pb_write_all(job->log, text, strlen(text), job->log_path);
}

typedef struct {
    pb_job *job;
    pb_buffer unwritten;
} job_output;

/* Mirrors, indexes and proxies may have a password in their URL, which tools then print. */
static int write_output(job_output *output, size_t size)
{
    pb_job *job = output->job;
    PB_AUTO(pb_buffer) all = output->unwritten;
    PB_AUTO(pb_buffer) public = {0};
    output->unwritten = (pb_buffer){0};
    pb_buffer_add(&output->unwritten, pb_buffer_text(&all) + size, all.size - size);
    pb_url_redact_into(&public, pb_buffer_text(&all), size);
    pb_progress_detail(public.data, public.size);
    if (job->capture)
        pb_buffer_add(job->capture, public.data, public.size);
    return pb_write_all(job->log, public.data, public.size, job->log_path);
}

/* The last word waits for its end, since it may be the start of such a URL. */
static int receive_output(void *context, const char *data, size_t size)
{
    job_output *output = context;
    pb_buffer *text = &output->unwritten;
    pb_buffer_add(text, data, size);
    size_t whole = text->size;
    while (whole && (unsigned char)text->data[whole - 1] > ' ')
        whole--;
    return write_output(output, text->size - whole > LONGEST_LOGIN ? text->size : whole);
}

int pb_job_try(pb_job *job, const char *const *argv)
{
    job_output output = {job};
    int status = pb_sandbox_run(
        &job->sandbox, &(pb_sandbox_command){argv, &job->env, job->dir, job->network,
                                             .output = receive_output, .context = &output});
    int written = write_output(&output, output.unwritten.size);
    pb_buffer_release(&output.unwritten);
    return written < 0 ? -1 : status;
}

int pb_job_failure(const pb_job *job, const char *what, int status)
{
    char tail[TAIL_BYTES];
    off_t size = lseek(job->log, 0, SEEK_END);
    ssize_t length = pread(job->log, tail, sizeof tail - 1, PB_MAX(size - TAIL_BYTES + 1, 0));
    for (ssize_t i = 0; i < length; i++)
        if ((unsigned char)tail[i] < ' ' && !strchr("\n\r\t", tail[i] ?: '?'))
            tail[i] = '?';
    tail[PB_MAX(length, 0)] = '\0';
    PB_AUTO(pb_strings) lines = pb_split(tail, "\r\n");
    (void)pb_fail("%s failed with exit status %d%s", what, status,
                  lines.count ? "; its log ends:" : "");
    for (size_t i = lines.count - PB_MIN(lines.count, TAIL_LINES); i < lines.count; i++)
        (void)pb_hint("| %.*s", TAIL_COLUMNS, lines.items[i]);
    return pb_hint("the whole log: %s", job->log_path);
}

int pb_job_run(pb_job *job, const char *what, const char *const *argv)
{
    int status = pb_job_try(job, argv);
    return status > 0 ? pb_job_failure(job, what, status) : status;
}

bool pb_job_has_program(const pb_job *job, const char *name)
{
    PB_AUTO(pb_strings) folders = pb_split(pb_env_get(&job->env, "PATH") ?: "", ":");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, name);
        if (pb_stack_has(&job->sandbox.stack, path))
            return true;
    }
    return false;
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
    const pb_build *build = job->step->build;
    pb_progress_action("packing", form->bytes);
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_layer_writer_open(&writer, &build->store, build->options->compression, build->epoch));
    PB_TRY(pb_layer_writer_add_tree(writer, job->sandbox.upper, pb_normal_form_set_owner, form));
    pb_layer layer;
    PB_TRY(pb_layer_writer_finish(writer, &layer));
    return pb_step_keep_layer(job->step, &layer, form->owners_differ ? NULL : job->sandbox.upper);
}

int pb_job_commit(pb_job *job, const pb_layer_rules *rules)
{
    pb_step *step = job->step;
    if (rules->component)
        PB_TRY(pb_dpkg_status_take_changes(&job->sandbox, step->record));
    PB_AUTO(pb_normal_form) form = {rules, step->build->epoch};
    PB_TRY(pb_normal_form_apply(&form, job->sandbox.upper, &job->sandbox.stack));
    if (!step->ships)
        return pb_step_keep_tree(step, job->sandbox.upper);
    if (form.has_python_metadata)
        json_object_set_new(step->record, "python", json_true());
    return pb_directory_is_empty(job->sandbox.upper) ? 0 : pack(job, &form);
}
