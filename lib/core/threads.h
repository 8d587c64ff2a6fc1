/* Runs work on other threads. Its progress counts toward the caller's task, and its error becomes
 * the caller's. `context` is borrowed until the work has ended. */
#pragma once

#include "core/progress.h"

#include <pthread.h>

/* Calls `work` for each index on up to `threads` threads. The first failure stops new calls, and
 * is the one returned. */
int pb_parallel_for(size_t count, int threads, int (*work)(size_t index, void *context),
                    void *context);

/* Runs one function on a background thread. The struct must stay in place until it is joined. */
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
