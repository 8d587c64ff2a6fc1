/* One run of a plan on one rank. */
#pragma once

#include "../group/exchange.h"
#include "plan.h"

/* The parts of a rank's arena, which the other ranks of its host can reach. */
typedef enum { PART_COUNTERS, PART_PACKETS, PART_DATA, PART_KINDS } plan_part;

/* What a group keeps from one launch to the next. */
typedef struct plan_workspace {
    struct plan_arena {
        size_t capacities[PART_KINDS];
        comm_buffer memory; /* on the CPU, of all the host's ranks */
    } arenas[2];            /* on the CPU, and on the GPU */
    uint32_t launches;
    uint64_t hash; /* of the plan that `program` is of */
    int64_t chunk;
    plan_program program;
    char **areas; /* [ranks, AREA_KINDS] */
    int32_t *next;
    uint64_t shuffle;
} plan_workspace;

typedef struct {
    comm_call call;
    const primuscomm_plan *plan;
    const plan_program *program;
    plan_geometry geometry;
    char *const *areas;
    int32_t *next; /* each block's next step */
    uint32_t flag;
    primuscomm_type type;
    primuscomm_op op; /* a sum, in place of an average */
} plan_launch;

/* NULL if the plan can serve the call, else the reason, which may lie in `text`. */
const char *plan_misfit(const primuscomm_group *group, const primuscomm_plan *plan,
                        const primuscomm_request *request, char *text, size_t capacity);
bool plan_is_in_place(const primuscomm_group *group, const primuscomm_request *request);
/* Within a call on the group. */
primuscomm_status plan_run(primuscomm_group *group, primuscomm_plan *plan,
                           const primuscomm_request *request);
void plan_workspace_close(primuscomm_group *group);

primuscomm_status plan_run_on_cpu(const plan_launch *launch);
primuscomm_status plan_run_on_gpu(const plan_launch *launch);
/* One turn of a wait in which no block has moved. Its error names an operation. */
primuscomm_status plan_pause(const plan_launch *launch, comm_waiter *waiter);

static inline char *plan_address(const plan_launch *launch, plan_place place)
{
    int64_t scale = place.area == AREA_COUNTERS  ? COUNTER_BYTES
                    : place.area == AREA_PACKETS ? 2
                                                 : 1;
    return launch->areas[place.rank * AREA_KINDS + place.area] + place.offset * scale;
}
