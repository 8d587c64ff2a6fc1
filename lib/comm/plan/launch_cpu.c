/* A run on the CPU, with arenas in shared memory. */
#include "../group/collectives.h"
#include "../group/shm.h"
#include "launch.h"

static primuscomm_status grow_arenas(plan_launch *launch)
{
    primuscomm_group *group = launch->call.group;
    plan_workspace *space = group->plans;
    for (int part = 0; part < PART_KINDS; part++)
        space->capacities.bytes[part] =
            MAX(space->capacities.bytes[part], launch->layout.needs.bytes[part]);
    /* A slower rank may still write to the old arena, and one that disagrees must not go on. */
    TRY(comm_barrier(&launch->call));
    comm_shm_unmap(&space->memory);
    space->memory.bytes = plan_parts_total(&space->capacities) * group->local_size;
    return comm_shm_map(group, &space->memory, primuscomm_barrier);
}

static void point_into_arenas(const plan_launch *launch)
{
    const primuscomm_group *group = launch->call.group;
    const plan_parts *capacities = &group->plans->capacities;
    for (int32_t rank = 0; rank < group->size; rank++) {
        if (group->peers[rank].local_rank < 0)
            continue;
        plan_point_into(launch, capacities, rank,
                        (char *)group->plans->memory.data +
                            plan_parts_total(capacities) * group->peers[rank].local_rank);
        launch->areas[rank * AREA_KINDS + AREA_COUNTERS] +=
            launch->flag % 2 * capacities->bytes[PART_COUNTERS] / 2;
    }
}

static void deliver(const plan_launch *launch, const primuscomm_request *request,
                    const char *result)
{
    size_t bytes = launch->geometry.chunk * launch->plan->facts.output_chunks;
    if (request->op != PRIMUSCOMM_AVERAGE)
        comm_copy(request->to, result, bytes);
    else
        comm_reduce((comm_reduction){request->type, request->op, launch->call.group->size},
                    (const void *[]){result}, 1, request->to, NULL,
                    bytes / primuscomm_type_size(request->type));
}

primuscomm_status plan_launch_on_cpu(plan_launch *launch, const primuscomm_request *request)
{
    primuscomm_group *group = launch->call.group;
    plan_workspace *space = group->plans;
    TRY(plan_launch_unroll(launch));
    for (size_t block = 0; block < space->program.ends.count; block++)
        space->next[block] = block ? space->program.ends.items[block - 1] : 0;
    launch->next = space->next;
    launch->flag = space->launches = NEXT_EPOCH(space->launches);
    if (!plan_parts_hold(&space->capacities, &launch->layout.needs))
        TRY(grow_arenas(launch));
    point_into_arenas(launch);
    char **own = launch->areas + (size_t)group->rank * AREA_KINDS;
    own[AREA_INPUT] = launch->layout.staged[0] ? own[AREA_INPUT] : (char *)request->from;
    own[AREA_OUTPUT] = launch->layout.staged[1] ? own[AREA_OUTPUT] : request->to;
    memset(own[AREA_COUNTERS], 0, launch->plan->ranks[group->rank].counters.count * COUNTER_BYTES);
    comm_copy(own[AREA_INPUT], request->from, request->input_bytes);
    TRY(comm_barrier(&launch->call));
    TRY(plan_interpret(launch));
    deliver(launch, request, own[AREA_OUTPUT]);
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_pause(const plan_launch *launch, comm_waiter *waiter)
{
    primuscomm_group *group = launch->call.group;
    const plan_program *program = launch->program;
    size_t block = 0;
    while (block < program->ends.count && launch->next[block] == program->ends.items[block])
        block++;
    const plan_step *step =
        block < program->ends.count ? &program->steps.items[launch->next[block]] : NULL;
    int32_t peer = step ? plan_awaited_rank(launch, step) : group->rank;
    primuscomm_status status = comm_pause(group, waiter, peer);
    if (status != PRIMUSCOMM_TIMED_OUT || !step)
        return status;
    char name[64];
    plan_name_op(launch->plan, group->rank, (int32_t)block, step->origin, name, sizeof name);
    if (peer == group->rank)
        return FAIL(status, "%s of the plan %s has waited %g s", name, launch->plan->facts.name,
                    group->timeout);
    return FAIL(status, "%s of the plan %s has %s", name, launch->plan->facts.name,
                primuscomm_last_error());
}
