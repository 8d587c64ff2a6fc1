/* Work on other threads. It counts toward the caller's task, and its error becomes the caller's. */
#pragma once

#include "core/progress.h"

#include <pthread.h>

/* Calls `work` for each index on up to `threads` threads. The first failure stops new calls, and
 * is the one returned. */
int pb_parallel_for(size_t count, int threads, int (*work)(size_t index, void *context),
                    void *context);

/* One call beside the caller's own work. */
typedef struct {
    int (*work)(void *context);
    void *context;
    pb_task *task;
    pthread_t thread;
    bool running;
    int result;
    pb_error *error;
} pb_helper;

int pb_helper_start(pb_helper *helper, int (*work)(void *context), void *context);
/* Returns what the work returned, or 0 if none is running. */
int pb_helper_join(pb_helper *helper);
