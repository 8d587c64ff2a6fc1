/*
 * One run of an execution plan on one rank.
 *
 * Other ranks cannot reach the caller's arrays, so the arrays that they need are copied into a
 * shared arena. A barrier before each run makes the scratch reusable, and the counters of the run
 * before the last.
 *
 * The group owns the workspace. A plan_launch lives for one call, and borrows the plan and the
 * workspace. Only the thread that is inside a call on the group uses them.
 */
#pragma once

#include "../group/exchange.h"
#include "plan.h"

/* Each part of an arena has a fixed offset. So old data cannot be mistaken for a packet's flag, and
 * a new input cannot overwrite scratch that a slower rank still reads. */
typedef enum { PART_COUNTERS, PART_PACKETS, PART_SCRATCH, PART_ARRAYS, PART_KINDS } plan_part;

typedef struct {
    size_t bytes[PART_KINDS];
} plan_parts;

/* What a run needs of an arena. */
typedef struct {
    plan_parts needs;
    size_t output_start; /* among the arrays */
    bool staged[2];      /* the input, and the output */
} plan_layout;

/* What a group keeps from one run to the next. */
typedef struct plan_workspace {
    plan_parts capacities;
    comm_buffer memory; /* the CPU's arenas, of all the host's ranks */
    uint32_t launches;
    uint64_t hash; /* of the plan that `program` is of */
    int64_t chunk;
    plan_program program;
    char **areas; /* [ranks, AREA_KINDS] */
    int32_t *next;
    uint64_t shuffle;
    struct plan_gpu_cache *gpu;
} plan_workspace;

typedef struct {
    comm_call call;
    const primuscomm_plan *plan;
    plan_geometry geometry;
    plan_layout layout;
    primuscomm_type type;
    primuscomm_op op; /* a sum, in place of an average */
    const plan_program *program;
    char **areas;
    /* On the CPU. */
    int32_t *next; /* each block's next step */
    uint32_t flag;
} plan_launch;

/* Returns why the plan cannot serve the call, or NULL if it can. The reason may be stored in
 * `text`. */
const char *plan_mismatch(const primuscomm_group *group, const primuscomm_plan *plan,
                          const primuscomm_request *request, char *text, size_t capacity);
bool plan_is_in_place(const primuscomm_group *group, const primuscomm_request *request);
/* Within a call on the group. On a GPU it only enqueues. */
primuscomm_status plan_run(primuscomm_group *group, primuscomm_plan *plan,
                           const primuscomm_request *request);

primuscomm_status plan_launch_on_cpu(plan_launch *launch, const primuscomm_request *request);
primuscomm_status plan_launch_on_gpu(plan_launch *launch, const primuscomm_request *request);
void plan_gpu_cache_free(struct plan_gpu_cache *state);

/* Sets `program`, which holds until the next run. */
primuscomm_status plan_launch_unroll(plan_launch *launch);
size_t plan_parts_total(const plan_parts *parts);
bool plan_parts_hold(const plan_parts *capacities, const plan_parts *needs);
/* Sets a rank's `areas` to places in its arena, with the first set of counters. */
void plan_point_into(const plan_launch *launch, const plan_parts *capacities, int32_t rank,
                     char *arena);

/* Runs the program on the CPU. */
primuscomm_status plan_interpret(const plan_launch *launch);
/* The rank that a step waits for, or this rank if the step names no peer. */
int32_t plan_awaited_rank(const plan_launch *launch, const plan_step *step);
/* Pauses after a pass in which no block has moved. On a timeout, its error names the waiting
 * operation. */
primuscomm_status plan_pause(const plan_launch *launch, comm_waiter *waiter);

static inline char *plan_address(const plan_launch *launch, plan_place place)
{
    int64_t scale = place.area == AREA_COUNTERS  ? COUNTER_BYTES
                    : place.area == AREA_PACKETS ? 2
                                                 : 1;
    return launch->areas[place.rank * AREA_KINDS + place.area] + place.offset * scale;
}
