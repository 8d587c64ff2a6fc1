#include "source/wait_budget.h"

#include "core/process.h"
#include "core/text.h"

#include <pthread.h>
#include <stdatomic.h>

struct pb_wait_budget {
    char *name;
    atomic_bool is_spent;
    double paused, paused_until;
    pb_wait_budget *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

pb_wait_budget *pb_wait_budget_for(const char *name)
{
    static pb_wait_budget *all;
    pthread_mutex_lock(&mutex);
    pb_wait_budget *self = all;
    while (self && !pb_equal(self->name, name))
        self = self->next;
    if (!self) {
        self = pb_alloc(sizeof *self);
        self->name = pb_copy(name);
        self->next = all;
        all = self;
    }
    pthread_mutex_unlock(&mutex);
    return self;
}

bool pb_wait_budget_is_spent(pb_wait_budget *self)
{
    return self && self->is_spent;
}

bool pb_wait_budget_allows_stall(pb_wait_budget *self, double seconds)
{
    if (self && seconds > PB_WAIT_BUDGET_SECONDS)
        self->is_spent = true;
    return !pb_wait_budget_is_spent(self);
}

bool pb_wait_budget_allows_retry(pb_wait_budget *self, double seconds)
{
    if (!self)
        return true;
    /* Pauses of several threads at one time count once. */
    pthread_mutex_lock(&mutex);
    double now = pb_now(), end = PB_MAX(now + seconds, self->paused_until);
    double paused = self->paused += end - PB_MAX(now, self->paused_until);
    self->paused_until = end;
    pthread_mutex_unlock(&mutex);
    /* The factor keeps the pauses and one stall after them under twice the limit. */
    return pb_wait_budget_allows_stall(self, paused * 1.5);
}

int pb_wait_budget_failure(void)
{
    return pb_fail("it has kept the build waiting for too long, and is given up");
}
