/* Runs each step on a worker thread once its dependencies are done. Other threads upload the
 * results, so that a slow registry blocks no step. The steps are borrowed, and every thread has
 * ended when pb_schedule returns. */
#pragma once

#include "solve/solver.h"

typedef struct {
    int jobs;            /* how many steps may run commands at once */
    bool packing_counts; /* a step that only packs files counts toward `jobs` too */
    bool one_by_one;     /* run them serially, in the list's order */
} pb_schedule_limits;

/* `steps` must list each step after its dependencies. After a failure no new step starts, but
 * running ones finish, since their results are worth caching. */
int pb_schedule(const pb_steps *steps, const pb_schedule_limits *limits);
