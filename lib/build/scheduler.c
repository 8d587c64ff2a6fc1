/* Hands each shipped step, check and test to a thread once the shipped steps below it are done. The
 * thread then uploads the result, while others go on building. */
#include "build/component/parallelism.h"
#include "build/outputs.h"
#include "build/remote/shared_cache.h"
#include "core/threads.h"

enum { JOBS_ON_SLURM = 32, SPARE_THREADS = 4 };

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
    pb_step_end_upload(step);
    if (step->status == PB_BUILT && !step->source)
        pb_outputs_send_ahead(step);
    if (!pb_build_is_on_slurm(step->build))
        pb_shared_cache_publish(step);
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
        pthread_cond_broadcast(&self->changed);
        if (result < 0 || !next->step->record)
            continue;
        pthread_mutex_unlock(&self->mutex);
        deliver(next->step);
        pthread_mutex_lock(&self->mutex);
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
    int threads = (int)PB_MIN(count, (size_t)jobs + SPARE_THREADS);
    /* The step that must fail then does so before another starts to pull the base. */
    if (!build->options->on_slurm && pb_build_require_sandbox(build) < 0)
        threads = 1;
    pb_error_clear();
    pb_parallel_for(threads, threads, work, &self);
    for (size_t i = 0; i < count; i++)
        free(places[i].above.items);
    return self.failed ? -1 : 0;
}
