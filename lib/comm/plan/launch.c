/* What a run on the CPU and one on a GPU have in common. */
#include "launch.h"

#include "../group/shm.h"
#include "../src/device.h"

enum { PART_ALIGNMENT = 4096 };

static plan_layout lay_out(const primuscomm_plan *plan, size_t chunk, bool on_gpu)
{
    const primuscomm_plan_facts *facts = &plan->facts;
    size_t scratch = 0, counters = 0;
    for (int32_t rank = 0; rank < facts->ranks; rank++) {
        scratch = MAX(scratch, (size_t)plan->ranks[rank].scratch_chunks * chunk);
        counters = MAX(counters, plan->ranks[rank].counters.count);
    }
    /* A GPU's table of addresses is made once, and must serve any of the caller's arrays. */
    plan_layout result = {.staged = {plan->is_reached[AREA_INPUT] || on_gpu,
                                     plan->is_reached[AREA_OUTPUT] || on_gpu}};
    if (facts->in_place)
        result.staged[0] = result.staged[1] = result.staged[0] || result.staged[1];
    size_t input = ROUND_UP(result.staged[0] * chunk * facts->input_chunks, PART_ALIGNMENT);
    size_t output = result.staged[1] * chunk * facts->output_chunks, *needs = result.needs.bytes;
    result.output_start = facts->in_place ? 0 : input;
    needs[PART_COUNTERS] = 2 * (counters + 1) * COUNTER_BYTES;
    needs[PART_PACKETS] = plan->uses[AREA_PACKETS] ? 2 * scratch : 0;
    needs[PART_SCRATCH] = plan->uses[AREA_SCRATCH] ? scratch : 0;
    needs[PART_ARRAYS] = MAX(input, result.output_start + output);
    for (int part = 0; part < PART_KINDS; part++)
        needs[part] = ROUND_UP(needs[part], PART_ALIGNMENT);
    return result;
}

size_t plan_parts_total(const plan_parts *parts)
{
    size_t total = 0;
    for (int part = 0; part < PART_KINDS; part++)
        total += parts->bytes[part];
    return total;
}

bool plan_parts_hold(const plan_parts *capacities, const plan_parts *needs)
{
    for (int part = 0; part < PART_KINDS; part++)
        if (needs->bytes[part] > capacities->bytes[part])
            return false;
    return true;
}

void plan_point_into(const plan_launch *launch, const plan_parts *capacities, int32_t rank,
                     char *arena)
{
    char **areas = launch->areas + (size_t)rank * AREA_KINDS;
    areas[AREA_COUNTERS] = arena;
    areas[AREA_PACKETS] = arena + capacities->bytes[PART_COUNTERS];
    areas[AREA_SCRATCH] = areas[AREA_PACKETS] + capacities->bytes[PART_PACKETS];
    areas[AREA_INPUT] = areas[AREA_SCRATCH] + capacities->bytes[PART_SCRATCH];
    areas[AREA_OUTPUT] = areas[AREA_INPUT] + launch->layout.output_start;
    for (plan_area area = AREA_INPUT; area <= AREA_OUTPUT; area++)
        areas[area] += plan_inner_offset(launch->plan, rank, area) * launch->geometry.chunk;
}

primuscomm_status plan_launch_unroll(plan_launch *launch)
{
    primuscomm_group *group = launch->call.group;
    plan_workspace *space = group->plans;
    if (space->hash != launch->plan->hash || space->chunk != launch->geometry.chunk)
        TRY(plan_unroll(launch->plan, group->rank, launch->geometry, &space->program));
    space->hash = launch->plan->hash;
    space->chunk = launch->geometry.chunk;
    launch->program = &space->program;
    return PRIMUSCOMM_OK;
}

int32_t plan_awaited_rank(const plan_launch *launch, const plan_step *step)
{
    int32_t rank = launch->call.group->rank;
    if (step->kind != STEP_TAKE)
        return rank;
    int64_t counter = launch->program->places.items[step->first_place].offset;
    return launch->plan->ranks[rank].counters.items[counter].peer;
}

static void close_workspace(primuscomm_group *group)
{
    plan_workspace *space = group->plans;
    comm_shm_unmap(&space->memory);
    plan_program_release(&space->program);
    plan_gpu_cache_free(space->gpu);
    free(space->areas);
    free(space->next);
    free(space);
}

static primuscomm_status open_workspace(primuscomm_group *group)
{
    group->close_plans = close_workspace;
    ALLOCATE(group->plans, 1);
    ALLOCATE(group->plans->areas, (size_t)group->size * AREA_KINDS);
    ALLOCATE(group->plans->next, PLAN_BLOCKS);
    uint64_t seed = strtoull(comm_setting(SETTING_PLAN_SHUFFLE) ?: "0", NULL, 10);
    group->plans->shuffle = seed * (2 * group->rank + 1);
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_run(primuscomm_group *group, primuscomm_plan *plan,
                           const primuscomm_request *request)
{
    if (!group->plans)
        TRY(open_workspace(group));
    bool on_gpu = comm_gpu_of(request->queue);
    int64_t chunk = (int64_t)(request->input_bytes / plan->facts.input_chunks);
    plan_launch launch = {comm_call_of(group, 'p', plan->hash,
                                       (uint64_t)chunk << 16 | request->type << 8 | request->op),
                          plan,
                          {chunk, (int64_t)plan->facts.alignment, 1, 1},
                          lay_out(plan, chunk, on_gpu),
                          request->type,
                          request->op == PRIMUSCOMM_AVERAGE ? PRIMUSCOMM_SUM : request->op,
                          .areas = group->plans->areas};
    TRY((on_gpu ? plan_launch_on_gpu : plan_launch_on_cpu)(&launch, request));
    plan->runs++;
    return PRIMUSCOMM_OK;
}
