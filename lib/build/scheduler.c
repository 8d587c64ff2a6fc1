/* Hands each shipped step, check and test to a thread once the shipped steps below it are done. */
#include "build/context.h"
#include "core/process.h"

enum { JOBS_ON_SLURM = 32 };

typedef enum { WAITING, STARTED, DONE } progress;

typedef struct {
    pb_build *build;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    progress *states; /* by place among the scheduled steps */
    size_t waiting;
    bool failed;
} schedule;

static bool is_ready(const schedule *self, const pb_step *step)
{
    /* Both lists are in the image's order. */
    size_t index = 0;
    PB_EACH (lower, step->below) {
        if (!(*lower)->ships)
            continue;
        while (self->build->scheduled.items[index] != *lower)
            index++;
        if (self->states[index] != DONE)
            return false;
    }
    return true;
}

static int work(size_t worker, void *context)
{
    schedule *self = context;
    const pb_steps *steps = &self->build->scheduled;
    pthread_mutex_lock(&self->mutex);
    while (self->waiting && !self->failed) {
        size_t next = 0;
        while (next < steps->count &&
               (self->states[next] != WAITING || !is_ready(self, steps->items[next])))
            next++;
        if (next == steps->count) {
            pthread_cond_wait(&self->changed, &self->mutex);
            continue;
        }
        self->states[next] = STARTED;
        self->waiting--;
        pthread_mutex_unlock(&self->mutex);
        int result = pb_step_identify(steps->items[next]);
        pthread_mutex_lock(&self->mutex);
        self->states[next] = DONE;
        self->failed |= result < 0;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->mutex);
    return 0;
}

/* After a failure nothing new starts, and what runs may finish: its result is worth keeping. */
int pb_build_schedule(pb_build *build)
{
    size_t count = build->scheduled.count;
    PB_AUTO_FREE progress *states = pb_alloc(count * sizeof *states);
    schedule self = {build, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, states, count};
    int jobs = build->options->jobs ?: build->options->on_slurm ? JOBS_ON_SLURM : pb_core_count();
    pb_parallel_for(PB_MIN(count, (size_t)jobs), jobs, work, &self);
    return self.failed ? -1 : 0;
}
