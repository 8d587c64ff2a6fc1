#include "solve/scheduler.h"

#include "core/threads.h"

enum { PACKING_THREADS = 4, UPLOAD_THREADS = 4 };

typedef struct {
    pb_step *step;
    size_t unfinished_below;
    PB_LIST(size_t) above;
    bool started;
} node;

typedef struct {
    const pb_steps *steps;
    const pb_schedule_limits *limits;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    node *nodes; /* in the order of the scheduled steps */
    size_t waiting;
    int free_jobs;
    bool failed;
    pb_steps finished; /* in the order in which they are delivered */
    size_t delivered;
    bool has_ended;
    pthread_cond_t deliverable;
} schedule;

/* A dependency that is not scheduled is made by the step that needs it. */
static void link_nodes(schedule *self)
{
    for (size_t upper = 0; upper < self->steps->count; upper++) {
        self->nodes[upper].step = self->steps->items[upper];
        PB_AUTO(pb_steps) dependencies = pb_step_dependencies(self->nodes[upper].step);
        size_t index = 0; /* the next dependency usually follows the last one */
        PB_EACH (other, dependencies) {
            size_t tries = pb_step_has_record(*other) ? upper : 0;
            for (; tries && self->steps->items[index] != *other; tries--)
                index = (index + 1) % upper;
            if (!tries)
                continue;
            PB_PUSH(self->nodes[index].above, upper);
            self->nodes[upper].unfinished_below++;
        }
    }
}

static int jobs_of(const schedule *self, const pb_step *step)
{
    return self->limits->packing_counts || !step->kind->runs_nothing;
}

static node *next_ready(const schedule *self)
{
    for (node *one = self->nodes; one < self->nodes + self->steps->count; one++)
        if (!one->started && !one->unfinished_below && jobs_of(self, one->step) <= self->free_jobs)
            return one;
    return NULL;
}

static int deliver_each(size_t uploader, void *context)
{
    schedule *self = context;
    pthread_mutex_lock(&self->mutex);
    while (self->delivered < self->finished.count || !self->has_ended) {
        if (self->delivered == self->finished.count) {
            pthread_cond_wait(&self->deliverable, &self->mutex);
            continue;
        }
        pb_step *step = self->finished.items[self->delivered++];
        pthread_mutex_unlock(&self->mutex);
        if (step->solver->policy->deliver)
            step->solver->policy->deliver(step);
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
        node *next = next_ready(self);
        if (!next) {
            pthread_cond_wait(&self->changed, &self->mutex);
            continue;
        }
        next->started = true;
        self->waiting--;
        self->free_jobs -= jobs_of(self, next->step);
        pthread_mutex_unlock(&self->mutex);
        int result = pb_step_identify(next->step);
        pthread_mutex_lock(&self->mutex);
        self->free_jobs += jobs_of(self, next->step);
        PB_EACH (upper, next->above)
            self->nodes[*upper].unfinished_below--;
        self->failed |= result < 0;
        if (next->step->record) {
            PB_PUSH(self->finished, next->step);
            pthread_cond_signal(&self->deliverable);
        }
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->mutex);
    return 0;
}

int pb_schedule(const pb_steps *steps, const pb_schedule_limits *limits)
{
    size_t count = steps->count;
    PB_AUTO_FREE node *nodes = pb_alloc(count * sizeof *nodes);
    schedule self = {steps,
                     limits,
                     PTHREAD_MUTEX_INITIALIZER,
                     PTHREAD_COND_INITIALIZER,
                     nodes,
                     count,
                     limits->jobs,
                     .deliverable = PTHREAD_COND_INITIALIZER};
    link_nodes(&self);
    int threads =
        limits->one_by_one ? 1 : (int)PB_MIN(count, (size_t)limits->jobs + PACKING_THREADS);
    pb_helper uploads;
    if (pb_helper_start(&uploads, deliver_all, &self) < 0)
        self.failed = true;
    else
        pb_parallel_for(threads, threads, work, &self);

    pthread_mutex_lock(&self.mutex);
    self.has_ended = true;
    pthread_cond_broadcast(&self.deliverable);
    pthread_mutex_unlock(&self.mutex);
    pb_helper_join(&uploads);
    pb_steps_release(&self.finished);
    PB_EACH (step, *steps)
        if ((*step)->draft && (*step)->draft->status == PB_FAILED) {
            (*step)->status = PB_FAILED;
            (*step)->error = (*step)->draft->error;
        }
    for (size_t i = 0; i < count; i++)
        free(nodes[i].above.items);
    return self.failed ? -1 : 0;
}
