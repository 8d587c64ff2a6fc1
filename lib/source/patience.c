#include "source/patience.h"

#include "core/process.h"
#include "core/text.h"

#include <pthread.h>
#include <stdatomic.h>

struct pb_patience {
    char *name;
    atomic_bool is_spent;
    double paused, paused_until;
    pb_patience *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

pb_patience *pb_patience_for(const char *name)
{
    static pb_patience *all;
    pthread_mutex_lock(&mutex);
    pb_patience *self = all;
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

bool pb_patience_is_spent(pb_patience *self)
{
    return self && self->is_spent;
}

bool pb_patience_bear(pb_patience *self, double seconds)
{
    if (self && seconds > PB_PATIENCE_SECONDS)
        self->is_spent = true;
    return !pb_patience_is_spent(self);
}

bool pb_patience_pause(pb_patience *self, double seconds)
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
    return pb_patience_bear(self, paused * 1.5);
}

int pb_patience_failure(void)
{
    return pb_fail("it has kept the build waiting for too long, and is given up");
}
