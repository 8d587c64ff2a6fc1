/* A run on a GPU. Arenas and tables are made once, so a later run only enqueues. */
#include "../stream/mesh.h"
#include "launch.h"

enum { KEPT_TABLES = 64, SMALLEST_TABLE = 64 << 10 };

/* An arena that has become too small is kept, because graphs may use it. A run takes the oldest
 * arena that is large enough, so all ranks take the same one, whether they replay a graph or
 * not. */
typedef struct {
    plan_parts capacities;
    char **starts; /* by rank */
    uint32_t *epoch;
} arena;

/* A plan's steps at one size, on the device. */
typedef struct {
    uint64_t hash;
    int64_t chunk;
    char *memory;
    size_t capacity;
    uint64_t last_use;
    bool is_in_graph;
    plan_arguments args;
} table;

typedef struct plan_gpu_cache {
    LIST(arena) arenas;
    LIST(table) tables;
    uint64_t uses;
} plan_gpu_cache;

void plan_gpu_cache_free(plan_gpu_cache *cache)
{
    if (!cache)
        return;
    EACH (one, cache->arenas)
        free(one->starts);
    free(cache->arenas.items);
    free(cache->tables.items);
    free(cache);
}

static primuscomm_status add_arena(const comm_gpu_call *call, const plan_launch *launch,
                                   plan_gpu_cache *cache)
{
    TRY(comm_require_no_capture(call));
    PUSH(cache->arenas, (arena){0});
    arena *fresh = &cache->arenas.items[cache->arenas.count - 1];
    size_t *bytes = fresh->capacities.bytes;
    for (int part = 0; part < PART_KINDS; part++) {
        size_t had = cache->arenas.count > 1 ? fresh[-1].capacities.bytes[part] : 0;
        size_t needed = launch->layout.needs.bytes[part];
        bytes[part] = needed > had ? MAX(needed, 2 * had) : had;
    }
    ALLOCATE(fresh->starts, launch->call.group->size);
    comm_window window;
    TRY(comm_window_create(call->state, plan_parts_total(&fresh->capacities),
                           bytes[PART_COUNTERS] + bytes[PART_PACKETS], &window));
    TRY(comm_state_alloc_zeros(call->state, MEMORY_PRIVATE, sizeof *fresh->epoch, &fresh->epoch));
    return comm_window_share(call->state, &window, launch->call.signature, NULL, fresh->starts);
}

static primuscomm_status find_arena(const comm_gpu_call *call, const plan_launch *launch,
                                    plan_gpu_cache *cache, const arena **found)
{
    size_t i = 0;
    while (i < cache->arenas.count &&
           !plan_parts_hold(&cache->arenas.items[i].capacities, &launch->layout.needs))
        i++;
    if (i == cache->arenas.count)
        TRY(add_arena(call, launch, cache));
    *found = &cache->arenas.items[i];
    return PRIMUSCOMM_OK;
}

/* Freeing would wait for the whole GPU, so the table that has been idle longest is reused. */
static primuscomm_status make_room(const comm_gpu_call *call, plan_gpu_cache *cache, size_t bytes,
                                   table **room)
{
    *room = NULL;
    EACH (one, cache->tables)
        if (!one->is_in_graph && one->capacity >= bytes &&
            (!*room || one->last_use < (*room)->last_use))
            *room = one;
    if (*room && cache->tables.count >= KEPT_TABLES)
        return comm_state_await_calls(call->state);
    table fresh = {.capacity = ROUND_UP(bytes + 1, SMALLEST_TABLE)};
    TRY(comm_state_alloc(call->state, MEMORY_PRIVATE, fresh.capacity, &fresh.memory));
    PUSH(cache->tables, fresh);
    *room = &cache->tables.items[cache->tables.count - 1];
    return PRIMUSCOMM_OK;
}

static primuscomm_status add_table(const comm_gpu_call *call, plan_launch *launch,
                                   plan_gpu_cache *cache, table **added)
{
    TRY(comm_require_no_capture(call));
    TRY(plan_launch_unroll(launch));
    const plan_program *program = launch->program;
    size_t steps = program->steps.count, blocks = program->ends.count;
    size_t places_at = steps * sizeof(plan_step);
    size_t peers_at = places_at + program->places.count * sizeof(char *);
    size_t ends_at = peers_at + steps * sizeof(int32_t), bytes = ends_at + blocks * sizeof(int32_t);
    AUTO_FREE char *copy = NULL;
    ALLOCATE(copy, bytes);
    comm_copy(copy, program->steps.items, places_at);
    comm_copy(copy + ends_at, program->ends.items, bytes - ends_at);
    for (size_t i = 0; i < program->places.count; i++)
        ((char **)(copy + places_at))[i] =
            plan_address(launch, program->places.items[i]) +
            (program->places.items[i].area == AREA_PACKETS ? PACKET_BIT : 0);
    for (size_t i = 0; i < steps; i++)
        ((int32_t *)(copy + peers_at))[i] = plan_awaited_rank(launch, &program->steps.items[i]);
    TRY(make_room(call, cache, bytes, added));
    table *one = *added;
    one->hash = launch->plan->hash;
    one->chunk = launch->geometry.chunk;
    one->args = (plan_arguments){.steps = (const plan_step *)one->memory,
                                 .places = (char **)(one->memory + places_at),
                                 .peers = (int32_t *)(one->memory + peers_at),
                                 .ends = (int32_t *)(one->memory + ends_at),
                                 .plan_blocks = (int32_t)blocks};
    return comm_state_upload(call->state, one->memory, copy, bytes);
}

static primuscomm_status find_arguments(const comm_gpu_call *call, plan_launch *launch,
                                        plan_arguments *args)
{
    primuscomm_group *group = launch->call.group;
    if (!group->plans->gpu)
        ALLOCATE(group->plans->gpu, 1);
    plan_gpu_cache *cache = group->plans->gpu;
    const arena *memory;
    TRY(find_arena(call, launch, cache, &memory));
    for (int32_t rank = 0; rank < group->size; rank++)
        if (memory->starts[rank])
            plan_point_into(launch, &memory->capacities, rank, memory->starts[rank]);
    table *found = NULL;
    EACH (one, cache->tables)
        found =
            one->hash == launch->plan->hash && one->chunk == launch->geometry.chunk ? one : found;
    if (!found)
        TRY(add_table(call, launch, cache, &found));
    found->last_use = ++cache->uses;
    found->is_in_graph |= call->capture != 0;
    *args = found->args;
    args->epoch = memory->epoch;
    args->counters = memory->starts[group->rank];
    args->counter_set_bytes = (int32_t)(memory->capacities.bytes[PART_COUNTERS] / 2);
    args->counter_count = (int32_t)launch->plan->ranks[group->rank].counters.count;
    args->type = launch->type;
    args->op = launch->op;
    return PRIMUSCOMM_OK;
}

static primuscomm_status deliver(const comm_gpu_call *call, const plan_launch *launch,
                                 const primuscomm_request *request, const char *result)
{
    comm_gpu *gpu = call->state->gpu;
    size_t bytes = launch->geometry.chunk * launch->plan->facts.output_chunks;
    if (request->op != PRIMUSCOMM_AVERAGE)
        return comm_gpu_copy(gpu, request->to, result, bytes, call->stream);
    int64_t count = (int64_t)(bytes / primuscomm_type_size(request->type));
    average_arguments args = {result,        request->to,
                              count,         launch->call.group->size,
                              request->type, comm_gpu_blocks(count, BLOCK_THREADS)};
    return comm_gpu_launch(gpu, KERNEL_primuscomm_average, args.blocks, &args, call->stream);
}

primuscomm_status plan_launch_on_gpu(plan_launch *launch, const primuscomm_request *request)
{
    primuscomm_group *group = launch->call.group;
    comm_gpu_call call;
    comm_mesh *mesh;
    plan_arguments args;
    TRY(comm_gpu_call_begin(group, request->queue, &call));
    TRY(comm_mesh_of_collectives(&call, NULL, &mesh));
    TRY(find_arguments(&call, launch, &args));
    args.mesh = comm_mesh_view(mesh, 1, launch->call.signature);
    char **own = launch->areas + (size_t)group->rank * AREA_KINDS;
    TRY(comm_gpu_call_follow(&call));
    TRY(comm_gpu_copy(call.state->gpu, own[AREA_INPUT], request->from, request->input_bytes,
                      call.stream));
    TRY(comm_launch_on_mesh(&call, KERNEL_primuscomm_start_plan, &args.mesh, 1, MESH_THREADS));
    if (args.plan_blocks)
        TRY(comm_launch_on_mesh(&call, KERNEL_primuscomm_run_plan, &args.mesh, args.plan_blocks,
                                launch->plan->threads));
    TRY(deliver(&call, launch, request, own[AREA_OUTPUT]));
    return comm_gpu_call_end(&call);
}
