/* Hands each shipped step, check and test to a thread once the shipped steps below it are done.
 * Other threads upload the results, so that no registry holds up a step. */
#include "build/component/parallelism.h"
#include "build/outputs.h"
#include "build/remote/shared_cache.h"
#include "core/threads.h"

enum { JOBS_ON_SLURM = 32, PACKING_THREADS = 4, UPLOAD_THREADS = 4 };

typedef struct {
    pb_step *step;
    size_t unfinished_below;
    PB_LIST(size_t) above;
    bool started;
} place;

typedef struct {
    pb_build *build;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    place *places; /* in the order of the scheduled steps */
    size_t waiting;
    int free_jobs;
    bool failed;
    pb_steps finished; /* in the order in which they are delivered */
    size_t delivered;
    bool has_ended;
} schedule;

static void link_places(schedule *self)
{
    const pb_steps *steps = &self->build->scheduled;
    for (size_t upper = 0; upper < steps->count; upper++) {
        self->places[upper].step = steps->items[upper];
        size_t index = 0; /* both lists are in the image's order */
        PB_EACH (lower, steps->items[upper]->below) {
            if (!(*lower)->ships)
                continue;
            while (steps->items[index] != *lower)
                index++;
            PB_PUSH(self->places[index].above, upper);
            self->places[upper].unfinished_below++;
        }
    }
}

/* Files are hashed and packed beside the compilers, unless the user counts the jobs. */
static int jobs_of(const pb_step *step)
{
    return step->build->options->jobs || !step->kind->runs_nothing;
}

static place *next_ready(const schedule *self)
{
    for (place *one = self->places; one < self->places + self->build->scheduled.count; one++)
        if (!one->started && !one->unfinished_below && jobs_of(one->step) <= self->free_jobs)
            return one;
    return NULL;
}

/* The output comes first, so that a cache in its registry can mount the layer from there. */
static void deliver(pb_step *step)
{
    /* A step and its draft have one layer, which is to be sent once. */
    pthread_mutex_t *turn = &(step->draft ?: step)->delivery;
    pthread_mutex_lock(turn);
    pb_step_end_upload(step->draft && step->draft->settled ? step->draft : step);
    pb_step_end_upload(step);
    if (step->settled && step->status == PB_BUILT && !step->source)
        pb_outputs_send_ahead(step);
    if (step->settled && !pb_build_is_on_slurm(step->build))
        pb_shared_cache_publish(step);
    pb_shared_cache_publish_compilers(step);
    pthread_mutex_unlock(turn);
}

static int deliver_each(size_t uploader, void *context)
{
    schedule *self = context;
    pthread_mutex_lock(&self->mutex);
    while (self->delivered < self->finished.count || !self->has_ended) {
        if (self->delivered == self->finished.count) {
            pthread_cond_wait(&self->changed, &self->mutex);
            continue;
        }
        pb_step *step = self->finished.items[self->delivered++];
        pthread_mutex_unlock(&self->mutex);
        deliver(step);
        pthread_mutex_lock(&self->mutex);
    }
    pthread_mutex_unlock(&self->mutex);
    return 0;
}

static int deliver_all(void *context)
{
    return pb_parallel_for(UPLOAD_THREADS, UPLOAD_THREADS, deliver_each, context);
}

static int work(size_t worker, void *context)
{
    schedule *self = context;
    pthread_mutex_lock(&self->mutex);
    while (self->waiting && !self->failed) {
        place *next = next_ready(self);
        if (!next) {
            pthread_cond_wait(&self->changed, &self->mutex);
            continue;
        }
        next->started = true;
        self->waiting--;
        self->free_jobs -= jobs_of(next->step);
        pthread_mutex_unlock(&self->mutex);
        int result = pb_step_identify(next->step);
        pthread_mutex_lock(&self->mutex);
        self->free_jobs += jobs_of(next->step);
        PB_EACH (upper, next->above)
            self->places[*upper].unfinished_below--;
        self->failed |= result < 0;
        if (next->step->record)
            PB_PUSH(self->finished, next->step);
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->mutex);
    return 0;
}

/* After a failure nothing new starts, and what runs may finish: its result is worth keeping. */
int pb_build_schedule(pb_build *build)
{
    size_t count = build->scheduled.count;
    PB_AUTO_FREE place *places = pb_alloc(count * sizeof *places);
    int jobs =
        build->options->on_slurm ? build->options->jobs ?: JOBS_ON_SLURM : pb_parallel_steps(build);
    schedule self = {build, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, places, count,
                     jobs};
    link_places(&self);
    int threads = (int)PB_MIN(count, (size_t)jobs + PACKING_THREADS);
    /* The step that must fail then does so before another starts to pull the base. */
    if (!build->options->on_slurm && pb_build_require_sandbox(build) < 0)
        threads = 1;
    pb_error_clear();
    pb_helper uploads;
    if (pb_helper_start(&uploads, deliver_all, &self) < 0)
        self.failed = true;
    else
        pb_parallel_for(threads, threads, work, &self);

    pthread_mutex_lock(&self.mutex);
    self.has_ended = true;
    pthread_cond_broadcast(&self.changed);
    pthread_mutex_unlock(&self.mutex);
    pb_helper_join(&uploads);
    pb_steps_release(&self.finished);
    PB_EACH (step, build->steps)
        if ((*step)->draft && (*step)->draft->status == PB_FAILED) {
            (*step)->status = PB_FAILED;
            (*step)->error = (*step)->draft->error;
        }
    for (size_t i = 0; i < count; i++)
        free(places[i].above.items);
    return self.failed ? -1 : 0;
}
