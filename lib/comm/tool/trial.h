/*
 * Runs, checks and times one collective at one size, with known inputs.
 *
 * A trial borrows its group, device, arrays and plan from bench.c. All ranks make the same calls on
 * it.
 */
#pragma once

#include "tool.h"

/* The first four are those of primuscomm_collective. */
typedef enum {
    ALLREDUCE,
    ALLGATHER,
    REDUCE_SCATTER,
    ALLTOALL,
    BROADCAST,
    REDUCE,
    SENDRECV,
    COLLECTIVES
} trial_collective;

extern const char *const trial_names[COLLECTIVES];

typedef struct {
    primuscomm_group *group;
    primuscomm_queue queue;
    trial_collective collective;
    primuscomm_type type;
    primuscomm_op op;
    char *arrays[2], *host; /* each as large as the largest size */
    size_t count; /* elements in the larger of the two arrays; a multiple of the ranks where it is
                     cut */
    bool in_place;
    primuscomm_plan *plan; /* in place of the library's choice */
} trial;

/* Any spelling, such as all_reduce or ReduceScatter. COLLECTIVES if there is none. */
trial_collective trial_find(const char *name);
bool trial_is_cut(trial_collective collective);
bool trial_reduces(trial_collective collective);
primuscomm_status trial_call(const trial *self);
/* Runs it on fresh inputs, and counts the wrong elements of all ranks. */
primuscomm_status trial_verify(const trial *self, uint64_t *wrong);
/* The mean over the ranks. With no `iterations`, it takes enough to fill 20 ms. */
primuscomm_status trial_time(const trial *self, long iterations, double *seconds);
size_t trial_input_bytes(const trial *self);

/* Times every choice that there is for the trial, and prints a row of the tuning table. */
primuscomm_status trial_tune(const trial *self, long iterations, FILE *rows);
/* Puts the rows into the table, in place of those for the same collective, group and device. */
primuscomm_status trial_save_tuning(const trial *self, const char *rows);
