/* Hands each step to a thread once its dependencies are done. Other threads deliver the results, so
 * that no registry holds up a step. */
#pragma once

#include "solve/solver.h"

typedef struct {
    int jobs;            /* the steps that may run commands side by side */
    bool packing_counts; /* a step that only packs files takes one of those too */
    bool one_by_one;     /* in the list's order */
} pb_schedule_limits;

/* Each step comes after its dependencies. After a failure nothing new starts, and what runs may
 * finish, since its result is worth keeping. */
int pb_schedule(const pb_steps *steps, const pb_schedule_limits *limits);
