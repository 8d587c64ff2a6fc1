/* The solver's policy for a build: shared caches, Slurm, the first release's keys, and uploads. */
#include "build/component/parallelism.h"
#include "build/host_driver.h"
#include "build/left_out.h"
#include "build/prune.h"
#include "build/remote/slurm.h"
#include "build/schedule/released_keys.h"
#include "build/shared_cache.h"
#include "build/stack/gpu_stack.h"
#include "oci/output.h"
#include "solve/scheduler.h"

enum { JOBS_ON_SLURM = 32 };

static int require_executor(const pb_step *step)
{
    return pb_build_require_sandbox_for(step->build, step->platform);
}

static void announce(pb_step *step)
{
    if (step->parent)
        return;
    if (pb_record_text(step->record, &pb_field_driver))
        pb_warn_of_driver(step->name, pb_record_text(step->record, &pb_field_driver));
    pb_warn_of_left_out(step->name, pb_record_get(step->record, &pb_field_left_out));
    if (!step->is_draft)
        pb_step_print_pruned(step);
    pb_gpu_stack_print(step);
}

/* Workers fetch the steps below theirs from the shared cache, so a result is published at once. */
static void settle(pb_step *step)
{
    if (pb_build_is_on_slurm(step->build))
        step->is_published = !pb_step_has_record(step) || pb_shared_cache_publish(step);
}

/* Uploads a layer early. An error is ignored here, and is reported when the image is written. */
static void send_ahead(pb_step *step)
{
    pb_build *build = step->build;
    pb_layer layer;
    /* A small layer costs only round trips, so it is uploaded later, together with the config. */
    if (!pb_record_layer(step->record, &layer) || layer.size < 1 << 20)
        return;
    PB_EACH (output, build->outputs) {
        pb_finished_image part = {
            .base = build->base->origin, &build->store, build->options->skip_tls_check};
        if (output->kind == PB_AT_REGISTRY && pb_step_layers(step, &part.layers) == 0)
            pb_output_send_layers(output, &part);
        free(part.layers.items);
    }
    pb_error_clear();
}

/* The output comes first, so that a cache in its registry can mount the layer from there. */
static void deliver(pb_step *step)
{
    /* A step and its draft have one layer, which is to be sent once. */
    pthread_mutex_t *turn = &(step->draft ?: step)->upload_mutex;
    pthread_mutex_lock(turn);
    pb_step_end_upload(step->draft && step->draft->settled ? step->draft : step);
    pb_step_end_upload(step);
    if (step->settled && step->status == PB_BUILT && !step->source && pb_step_is_in_image(step))
        send_ahead(step);
    if (step->settled && !pb_build_is_on_slurm(step->build))
        pb_shared_cache_publish(step);
    pb_shared_cache_publish_compilers(step);
    pthread_mutex_unlock(turn);
}

const pb_solver_policy pb_build_policy = {
    .fields = pb_fields,
    .former_key = pb_released_key,
    .former_result_serves = pb_released_result_is_usable,
    .find_shared = pb_shared_cache_find,
    .unpack_failed = pb_shared_cache_failure,
    .is_remote = pb_slurm_takes,
    .make_remotely = pb_slurm_run,
    .require_executor = require_executor,
    .before_make = pb_gpu_stack_survey,
    .announce = announce,
    .settle = settle,
    .deliver = deliver,
};

int pb_build_schedule(pb_build *build)
{
    const pb_build_options *options = build->options;
    pb_schedule_limits limits = {options->on_slurm ? options->jobs ?: JOBS_ON_SLURM
                                                   : pb_parallel_steps(build),
                                 options->jobs > 0,
                                 /* If this host cannot run commands, a step then fails before
                                  * another starts to pull the base. */
                                 !options->on_slurm && pb_build_require_sandbox(build) < 0};
    pb_error_clear();
    return pb_schedule(&build->scheduled, &limits);
}
