#include "core/threads.h"

typedef struct {
    pthread_mutex_t mutex;
    size_t next, count;
    int (*work)(size_t index, void *context);
    void *context;
    pb_task *task;
    bool failed;
    pb_error *error;
} shared_loop;

static void *take_indexes(void *argument)
{
    shared_loop *loop = argument;
    pb_task_adopt(loop->task);
    pthread_mutex_lock(&loop->mutex);
    while (!loop->failed && loop->next < loop->count) {
        size_t index = loop->next++;
        pthread_mutex_unlock(&loop->mutex);
        int result = loop->work(index, loop->context);
        pthread_mutex_lock(&loop->mutex);
        if (result < 0 && !loop->error)
            loop->error = pb_error_take();
        loop->failed |= result < 0;
    }
    pthread_mutex_unlock(&loop->mutex);
    pb_error_clear();
    return NULL;
}

int pb_parallel_for(size_t count, int threads, int (*work)(size_t index, void *context),
                    void *context)
{
    shared_loop loop = {PTHREAD_MUTEX_INITIALIZER, .count = count, .work = work, .context = context,
                        .task = pb_task_current()};
    size_t wanted = PB_MIN(count, (size_t)threads), started = 0;
    PB_AUTO_FREE pthread_t *helpers = pb_alloc(wanted * sizeof *helpers);
    while (started + 1 < wanted &&
           pthread_create(&helpers[started], NULL, take_indexes, &loop) == 0)
        started++;
    take_indexes(&loop);
    while (started)
        pthread_join(helpers[--started], NULL);
    return loop.failed ? pb_error_raise(loop.error) : 0;
}

static void *run_helper(void *argument)
{
    pb_helper *helper = argument;
    pb_task_adopt(helper->task);
    if ((helper->result = helper->work(helper->context)) < 0)
        helper->error = pb_error_take();
    pb_error_clear();
    return NULL;
}

int pb_helper_start(pb_helper *helper, int (*work)(void *context), void *context)
{
    *helper = (pb_helper){work, context, pb_task_current()};
    helper->running = pthread_create(&helper->thread, NULL, run_helper, helper) == 0;
    return helper->running ? 0 : pb_fail("cannot start a thread; raise the limit on processes");
}

int pb_helper_join(pb_helper *helper)
{
    if (!helper->running)
        return 0;
    pthread_join(helper->thread, NULL);
    helper->running = false;
    return helper->result < 0 ? pb_error_raise(PB_STEAL(helper->error)) : helper->result;
}
