#include "ops/stage.h"

#include "build/base.h"
#include "core/progress.h"
#include "gpu/device_code.h"
#include "gpu/verdict.h"
#include "ops/snapshot.h"
#include "sandbox/stack.h"

static int make_stage(pb_step *step)
{
    pb_record_set(step->record, &pb_field_stack, json_string(step->key.text));
    pb_record_set(step->record, &pb_field_time,
                  json_integer(pb_snapshot_latest(step->build, &step->below)));
    return 0;
}

static int unpack_stage(pb_step *step)
{
    return pb_steps_unpack(&step->below, &step->trees);
}

pb_step *pb_stage_add(pb_build *build, const char *name, const pb_steps *steps)
{
    static const pb_step_kind kind = {
        .make = make_stage, unpack_stage, .runs_nothing = true, .unpacks_below = true};
    pb_step *step = pb_step_new(build, name, &kind, steps, true);
    pb_step_input(step, "stage_time", "%jd %d", (intmax_t)pb_snapshot_latest(build, steps),
                  build->has_given_epoch);
    return step;
}

/* A file that a later step replaces or deletes is not in the image. */
static int scan(pb_step *step)
{
    PB_AUTO(pb_steps) own = {0};
    PB_AUTO(pb_strings) stack = {0};
    PB_EACH (lower, step->below)
        if ((*lower)->kind != &pb_base_kind)
            PB_PUSH(own, *lower);
    PB_TRY(pb_steps_unpack(&own, &stack));
    json_t *kept = pb_record_member(step->record, &pb_field_device_code);
    PB_EACH (tree, stack) {
        PB_AUTO_JSON json_t *files = json_array();
        PB_TRY(pb_scan_tree(&(pb_scan){files}, *tree, "/"));
        PB_JSON_EACH (file, files) {
            const char *path = pb_json_text(file, "path") ?: "";
            PB_AUTO_FREE char *outer =
                pb_copy_n(path, (strstr(path, "!/") ?: strchr(path, 0)) - path);
            PB_AUTO_FREE char *shown = pb_stack_find(&stack, outer, NULL);
            if (shown && pb_path_within(shown, *tree))
                json_array_append(kept, file);
        }
    }
    return 0;
}

static int verify_code(pb_step *step)
{
    const pb_verify *self = step->detail;
    PB_AUTO_JSON json_t *verdict = pb_verify_verdict(step);
    PB_AUTO(pb_strings) faults = {0};
    if (verdict)
        pb_verdict_faults(verdict, &faults);
    size_t files = json_array_size(json_object_get(verdict, "files"));
    if (!faults.count) {
        if (files)
            pb_verdict_announce(verdict, step->name);
        else if (!self->only_warns)
            pb_say("%s: warning: the Dockerfile adds no device code to its base", step->name);
        return 0;
    }
    (void)pb_verdict_fail(&faults);
    if (!self->only_warns)
        return pb_hint("--arch only checks: give the build its archs with --build-arg or ENV\n"
                       "if a file is meant to be partial, name it with --ignore");
    if (self->variable)
        (void)pb_hint("the archs are those of %s; with --arch this is an error", self->variable);
    pb_say("%s: warning: %s", step->name, pb_error_message());
    pb_error_clear();
    return 0;
}

static void release(void *detail)
{
    pb_arch_list_release(&((pb_verify *)detail)->arch);
}

static const pb_step_kind verify_kind = {.make = scan,
                                         .accept = verify_code,
                                         .release = release,
                                         .runs_nothing = true,
                                         .unpacks_below = true,
                                         .is_check = true};

void pb_verify_add(pb_build *build, const pb_steps *steps, pb_verify verify)
{
    pb_step *step = pb_step_new(build, "device-code", &verify_kind, steps, false);
    pb_verify *self = step->detail = PB_POOL_NEW(build->pool, pb_verify);
    *self = verify;
    pb_step_input(step, "purpose", "finding device code");
}

json_t *pb_verify_verdict(const pb_step *step)
{
    const json_t *files = pb_record_get(step->record, &pb_field_device_code);
    if (step->kind != &verify_kind || !json_array_size(files))
        return NULL;
    const pb_dockerfile_options *options = &step->build->options->dockerfile;
    return pb_verdict_new(files, &(pb_verdict_rules){&((pb_verify *)step->detail)->arch,
                                                     options->ignored, options->allows_ptx});
}
