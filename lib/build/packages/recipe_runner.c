#include "build/packages/recipe_runner.h"

#include "build/environment.h"
#include "build/packages/apt.h"
#include "build/packages/dpkg_status.h"
#include "build/packages/editable.h"
#include "build/prune.h"
#include "build/secrets.h"
#include "gpu/device_code.h"
#include "sandbox/boundary.h"
#include "sandbox/stack.h"
#include "sandbox/tmp.h"
#include "source/http.h"

int pb_runner_open_without_ldconfig(pb_runner *runner, pb_step *step, const pb_steps *below)
{
    *runner = (pb_runner){step, .log = -1};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_build_require_sandbox(step->build));
    PB_TRY(pb_steps_unpack(below, &stack));
    runner->env = pb_environment_for_steps(step->build);
    PB_TRY(pb_runner_open_log(runner));
    if (pb_build_is_on_host(step->build))
        return pb_sandbox_open_host(&runner->sandbox, step->build->store.work.path);
    PB_TRY(pb_sandbox_open(&runner->sandbox, step->build->store.work.path, &stack));
    PB_TRY(pb_apt_inject_settings(runner));
    return pb_dpkg_status_write(below, &stack, runner->sandbox.injected);
}

int pb_runner_open(pb_runner *runner, pb_step *step, const pb_steps *below)
{
    PB_TRY(pb_runner_open_without_ldconfig(runner, step, below));
    bool stale = false;
    for (size_t i = 1; i < below->count; i++)
        stale |= below->items[i]->trees.count > 0;
    return stale && !runner->sandbox.on_host ? pb_runner_ldconfig(runner, false) : 0;
}

int pb_runner_enable_network(pb_runner *runner)
{
    static const char *const passed[] = {"http_proxy",         "https_proxy", "no_proxy",
                                         "HTTP_PROXY",         "HTTPS_PROXY", "NO_PROXY",
                                         "PIP_DEFAULT_TIMEOUT"};
    static const char *const trusting[] = {"SSL_CERT_FILE", "PIP_CERT", "CURL_CA_BUNDLE",
                                           "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"};
    runner->network = true;
    if (runner->sandbox.on_host)
        return 0;
    for (size_t i = 0; i < PB_COUNT(passed); i++)
        if (pb_getenv(passed[i]) && !pb_env_get(&runner->env, passed[i]))
            pb_env_set(&runner->env, passed[i], getenv(passed[i]));
    if (pb_ca_bundle() && pb_file_exists(pb_ca_bundle())) {
        PB_AUTO_FREE char *copy = NULL;
        PB_TRY(pb_boundary_clear_path(&runner->sandbox, PB_CERTIFICATES, &copy));
        PB_TRY(pb_file_copy(pb_ca_bundle(), copy));
        for (size_t i = 0; i < PB_COUNT(trusting); i++)
            if (!pb_env_get(&runner->env, trusting[i]))
                pb_env_set(&runner->env, trusting[i], PB_CERTIFICATES);
    }
    return pb_apt_inject_settings(runner);
}

int pb_runner_ldconfig(pb_runner *runner, bool make_symlinks)
{
    const pb_strings *stack = &runner->sandbox.stack;
    if (!pb_stack_has(stack, "/sbin/ldconfig") || !pb_stack_has(stack, "/etc/ld.so.conf"))
        return 0;
    return pb_runner_run(runner, "ldconfig",
                         PB_ARGV("/sbin/ldconfig", make_symlinks ? NULL : "-X"));
}

/* Adds the device code under `root`, and the libraries that it needs, to the cache entry. */
static int scan_layer(pb_step *step, const char *root)
{
    pb_scan scan = {pb_record_member(step->record, &pb_field_device_code),
                    pb_record_member(step->record, &pb_field_libraries), step->platform};
    return pb_scan_tree(&scan, root, "/");
}

void pb_step_note_form(pb_step *step, const pb_normal_form *form)
{
    if (form->has_python_metadata)
        pb_record_set(step->record, &pb_field_python, json_true());
    pb_json_set_text(step->record, pb_field_driver.name, form->driver);
    if (form->left_out.count)
        pb_record_set(step->record, &pb_field_left_out, pb_json_from_strings(&form->left_out));
}

int pb_step_pack(pb_step *step, const char *dir, pb_normal_form *form, pb_deflated_finder *find,
                 void *context)
{
    if (pb_directory_is_empty(dir))
        return 0;
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_step_open_layer(step, form->bytes, &writer));
    pb_layer_writer_splice(writer, find, context);
    PB_TRY(pb_layer_writer_add_tree(writer, dir, pb_normal_form_set_owner, form));
    pb_layer layer;
    PB_TRY(pb_layer_writer_finish(writer, &layer));
    return pb_step_keep_layer(step, &layer, form->differs_from_layer ? NULL : dir);
}

int pb_runner_commit(pb_runner *runner, const pb_layer_rules *rules)
{
    pb_step *step = runner->step;
    if (rules->component)
        PB_TRY(pb_editable_check(runner->sandbox.upper)
                   ?: pb_dpkg_status_take_changes(&runner->sandbox, step->record));
    PB_AUTO(pb_normal_form) form = {rules, step->build->epoch};
    PB_TRY(pb_tmp_apply_deletions(&runner->sandbox));
    PB_AUTO(pb_strings) changed = {0};
    PB_TRY(pb_step_prune(step, runner->sandbox.upper, &changed));
    PB_TRY(pb_normal_form_apply(&form, runner->sandbox.upper, &runner->sandbox.stack));
    PB_TRY(pb_secrets_check_layer(runner));
    if (!step->ships)
        return pb_step_keep_tree(step, runner->sandbox.upper);
    PB_EACH (name, form.left_out) {
        PB_AUTO(pb_buffer) text = {0};
        pb_buffer_add(&text, *name, strlen(*name));
        pb_secrets_mask(runner, &text);
        free(*name);
        *name = pb_copy(pb_buffer_text(&text));
    }
    pb_step_note_form(step, &form);
    if (rules->component)
        PB_TRY(scan_layer(step, runner->sandbox.upper));
    return pb_step_pack(step, runner->sandbox.upper, &form, NULL, NULL);
}
