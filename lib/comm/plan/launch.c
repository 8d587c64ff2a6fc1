/*
 * The caller's arrays are private, so those that other ranks reach are copied into an arena. The
 * ranks meet before each launch; that frees the scratch, and the counters of the launch before
 * last.
 */
#include "launch.h"

#include "../group/collectives.h"
#include "../group/shm.h"
#include "../group/windows.h"
#include "../src/reduce.h"

enum { PART_ALIGNMENT = 4096 };

typedef struct {
    size_t starts[AREA_KINDS]; /* in the data part */
    size_t needs[PART_KINDS];
    bool staged[2]; /* the input, and the output */
} layout;

static layout lay_out(const primuscomm_plan *plan, size_t chunk, bool on_gpu)
{
    const primuscomm_plan_facts *facts = &plan->facts;
    size_t scratch = 0, counters = 0;
    for (int32_t rank = 0; rank < facts->ranks; rank++) {
        scratch = MAX(scratch, (size_t)plan->ranks[rank].scratch_chunks * chunk);
        counters = MAX(counters, plan->ranks[rank].counters.count);
    }
    /* The kernel takes arrays to be aligned to a word, which a caller's need not be. */
    layout result = {.staged = {plan->is_reached[AREA_INPUT] || on_gpu,
                                plan->is_reached[AREA_OUTPUT] || on_gpu}};
    if (facts->in_place)
        result.staged[0] = result.staged[1] = result.staged[0] || result.staged[1];
    size_t input = ROUND_UP(result.staged[0] * chunk * facts->input_chunks, PART_ALIGNMENT);
    size_t output = ROUND_UP(result.staged[1] * chunk * facts->output_chunks, PART_ALIGNMENT);
    result.starts[AREA_OUTPUT] = facts->in_place ? 0 : input;
    result.starts[AREA_SCRATCH] = facts->in_place ? MAX(input, output) : input + output;
    result.needs[PART_COUNTERS] = 2 * (counters + 1) * COUNTER_BYTES;
    result.needs[PART_PACKETS] = plan->uses[AREA_PACKETS] ? 2 * scratch : 0;
    result.needs[PART_DATA] =
        result.starts[AREA_SCRATCH] + (plan->uses[AREA_SCRATCH] ? scratch : 0);
    return result;
}

static size_t size_of(const struct plan_arena *arena)
{
    return arena->capacities[PART_COUNTERS] + arena->capacities[PART_PACKETS] +
           arena->capacities[PART_DATA];
}

static primuscomm_status clear(const comm_call *call, char *memory, size_t bytes)
{
    static const char zeros[64 << 10];
    for (size_t at = 0; at < bytes; at += sizeof zeros)
        TRY(comm_copy(call, memory + at, zeros, MIN(sizeof zeros, bytes - at)));
    return PRIMUSCOMM_OK;
}

/* Gives this rank's arena. Packets have a part of their own, where no old data can pass for a flag.
 */
static primuscomm_status reserve(const plan_launch *launch, struct plan_arena *arena,
                                 const layout *wanted, char **own, comm_ticket *ticket)
{
    const comm_call *call = &launch->call;
    primuscomm_group *group = call->group;
    bool grows = false;
    for (int part = 0; part < PART_KINDS; part++) {
        grows |= wanted->needs[part] > arena->capacities[part];
        arena->capacities[part] =
            MAX(arena->capacities[part], ROUND_UP(wanted->needs[part], PART_ALIGNMENT));
    }
    /* A slower rank may still write to the old arena, and one that disagrees must not get further.
     */
    if (grows)
        TRY(comm_barrier(&(comm_call){group, .signature = call->signature}));
    if (call->gpu) {
        TRY(comm_window_reserve(call, WINDOW_PLAN, size_of(arena), own, ticket));
        return grows ? clear(call, *own, size_of(arena) - arena->capacities[PART_DATA])
                     : PRIMUSCOMM_OK;
    }
    if (grows) {
        comm_shm_unmap(&arena->memory);
        arena->memory.bytes = size_of(arena) * group->local_size;
        TRY(comm_shm_map(group, &arena->memory, primuscomm_barrier));
    }
    *own = (char *)arena->memory.data + size_of(arena) * group->peers[group->rank].local_rank;
    return PRIMUSCOMM_OK;
}

static void point_into(const plan_launch *launch, const struct plan_arena *arena,
                       const layout *parts, int32_t rank, char *start)
{
    char **areas = launch->call.group->plans->areas + (size_t)rank * AREA_KINDS;
    areas[AREA_COUNTERS] = start + launch->flag % 2 * arena->capacities[PART_COUNTERS] / 2;
    areas[AREA_PACKETS] = start + arena->capacities[PART_COUNTERS];
    for (plan_area area = 0; area <= AREA_SCRATCH; area++)
        areas[area] = areas[AREA_PACKETS] + arena->capacities[PART_PACKETS] + parts->starts[area] +
                      plan_inner_offset(launch->plan, rank, area) * launch->geometry.chunk;
}

static primuscomm_status meet(const plan_launch *launch, const struct plan_arena *arena,
                              const layout *parts, const comm_ticket *own)
{
    primuscomm_group *group = launch->call.group;
    comm_call on_host = {group, .signature = launch->call.signature};
    AUTO_FREE comm_ticket *tickets = NULL;
    if (launch->call.gpu)
        ALLOCATE(tickets, group->size);
    TRY(comm_finish(&launch->call));
    TRY(tickets ? comm_allgather(&on_host, own, (char *)tickets, sizeof *own)
                : comm_barrier(&on_host));
    for (int32_t rank = 0; rank < group->size; rank++) {
        if (rank == group->rank || group->peers[rank].local_rank < 0)
            continue;
        char *start =
            tickets ? NULL
                    : (char *)arena->memory.data + size_of(arena) * group->peers[rank].local_rank;
        if (tickets)
            TRY(comm_window_of(&launch->call, rank, &tickets[rank], &start));
        point_into(launch, arena, parts, rank, start);
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status prepare(primuscomm_group *group, plan_launch *launch)
{
    if (!group->plans) {
        ALLOCATE(group->plans, 1);
        ALLOCATE(group->plans->areas, (size_t)group->size * AREA_KINDS);
        ALLOCATE(group->plans->next, PLAN_BLOCKS);
        uint64_t seed = strtoull(getenv("PRIMUSCOMM_PLAN_SHUFFLE") ?: "0", NULL, 10);
        group->plans->shuffle = seed * (2 * group->rank + 1);
    }
    plan_workspace *space = group->plans;
    if (space->hash != launch->plan->hash || space->chunk != launch->geometry.chunk)
        TRY(plan_unroll(launch->plan, group->rank, launch->geometry, &space->program));
    space->hash = launch->plan->hash;
    space->chunk = launch->geometry.chunk;
    for (size_t block = 0; block < space->program.ends.count; block++)
        space->next[block] = block ? space->program.ends.items[block - 1] : 0;
    /* 0 is what fresh memory holds. */
    launch->flag = space->launches = space->launches == UINT32_MAX ? 2 : space->launches + 1;
    launch->program = &space->program;
    launch->areas = space->areas;
    launch->next = space->next;
    return PRIMUSCOMM_OK;
}

static primuscomm_status deliver(const plan_launch *launch, const primuscomm_request *request,
                                 const char *result)
{
    const comm_call *call = &launch->call;
    size_t bytes = launch->geometry.chunk * launch->plan->facts.output_chunks;
    int64_t count = (int64_t)(bytes / primuscomm_type_size(request->type));
    reduce_arguments args = {NULL,
                             result,
                             request->to,
                             0,
                             count,
                             0,
                             1,
                             call->group->size,
                             request->type,
                             PRIMUSCOMM_AVERAGE,
                             comm_gpu_blocks(count, BLOCK_THREADS)};
    if (request->op != PRIMUSCOMM_AVERAGE)
        TRY(comm_copy(call, request->to, result, bytes));
    else if (call->gpu)
        TRY(comm_gpu_launch(call->gpu, KERNEL_primuscomm_reduce_ranks, args.blocks, &args,
                            call->stream));
    else
        comm_reduce((comm_reduction){args.type, args.op, args.divisor}, (const void *[]){result}, 1,
                    request->to, NULL, count);
    return comm_finish(call);
}

primuscomm_status plan_run(primuscomm_group *group, primuscomm_plan *plan,
                           const primuscomm_request *request)
{
    int64_t chunk = (int64_t)(request->input_bytes / plan->facts.input_chunks);
    plan_launch launch = {comm_call_of(group, request->queue, 'p', plan->hash,
                                       (uint64_t)chunk << 16 | request->type << 8 | request->op),
                          plan, .geometry = {chunk, (int64_t)plan->facts.alignment, 1, 1},
                          .type = request->type,
                          request->op == PRIMUSCOMM_AVERAGE ? PRIMUSCOMM_SUM : request->op};
    TRY(prepare(group, &launch));
    struct plan_arena *arena = &group->plans->arenas[launch.call.gpu != NULL];
    layout parts = lay_out(plan, chunk, launch.call.gpu);
    char *start, **own = group->plans->areas + (size_t)group->rank * AREA_KINDS;
    comm_ticket ticket;
    TRY(reserve(&launch, arena, &parts, &start, &ticket));
    point_into(&launch, arena, &parts, group->rank, start);
    own[AREA_INPUT] = parts.staged[0] ? own[AREA_INPUT] : (char *)request->from;
    own[AREA_OUTPUT] = parts.staged[1] ? own[AREA_OUTPUT] : request->to;
    TRY(clear(&launch.call, own[AREA_COUNTERS],
              plan->ranks[group->rank].counters.count * COUNTER_BYTES));
    TRY(comm_copy(&launch.call, own[AREA_INPUT], request->from, request->input_bytes));
    TRY(meet(&launch, arena, &parts, &ticket));
    TRY((launch.call.gpu ? plan_run_on_gpu : plan_run_on_cpu)(&launch));
    plan->runs++;
    return deliver(&launch, request, own[AREA_OUTPUT]);
}

static primuscomm_status check_and_run(primuscomm_group *group, primuscomm_plan *plan,
                                       const primuscomm_request *request)
{
    REQUIRE(plan && request, "the plan or the request is NULL");
    TRY(comm_check_reduction(request->type, request->op));
    REQUIRE(request->op != PRIMUSCOMM_AVERAGE || (request->collective != PRIMUSCOMM_ALLGATHER &&
                                                  request->collective != PRIMUSCOMM_ALLTOALL),
            "this collective reduces nothing, so it has no average");
    TRY(comm_check_arrays(request->input_bytes, request->from, request->to));
    char text[ERROR_CAPACITY / 4];
    const char *misfit = plan_misfit(group, plan, request, text, sizeof text);
    REQUIRE(!misfit, "the plan %s cannot serve this call: %s", plan->facts.name, misfit);
    return plan_run(group, plan, request);
}

primuscomm_status primuscomm_plan_run(primuscomm_group *group, primuscomm_plan *plan,
                                      const primuscomm_request *request)
{
    return GROUP_CALL(group, "a plan", check_and_run(group, plan, request));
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
    bool on_channel = step && step->kind == STEP_TAKE;
    int32_t peer = on_channel ? launch->plan->ranks[group->rank]
                                    .counters.items[program->places.items[step->first_place].offset]
                                    .peer
                              : group->rank;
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

void plan_workspace_close(primuscomm_group *group)
{
    plan_workspace *space = group->plans;
    if (!space)
        return;
    comm_shm_unmap(&space->arenas[0].memory);
    plan_program_release(&space->program);
    free(space->areas);
    free(space->next);
    free(space);
}
