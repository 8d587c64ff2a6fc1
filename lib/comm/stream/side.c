/* The beginning and end of a group's GPU side. */
#include "../group/monitor.h"
#include "mesh.h"
#include "proxy.h"
#include "watcher.h"

static primuscomm_status find_islands(const primuscomm_group *group, comm_islands *islands)
{
    islands->count = group->without_gpu_ipc ? group->size : group->hosts;
    ALLOCATE(islands->of_rank, group->size);
    ALLOCATE(islands->place_of_rank, group->size);
    ALLOCATE(islands->members, group->size);
    ALLOCATE(islands->starts, islands->count + 1);
    for (int32_t rank = 0; rank < group->size; rank++) {
        islands->of_rank[rank] = group->without_gpu_ipc ? rank : group->peers[rank].host_number;
        islands->place_of_rank[rank] = islands->starts[islands->of_rank[rank] + 1]++;
    }
    for (int32_t island = 0; island < islands->count; island++)
        islands->starts[island + 1] += islands->starts[island];
    for (int32_t rank = 0; rank < group->size; rank++)
        islands->members[islands->starts[islands->of_rank[rank]] + islands->place_of_rank[rank]] =
            rank;
    return PRIMUSCOMM_OK;
}

/* A failed group's kernels end by themselves, so the wait for them does too. */
static void settle(primuscomm_group *group, comm_ending ending)
{
    comm_gpu_side *side = group->gpu_side;
    if (side->is_ending)
        return;
    if (ending != ENDING_FAILED_EXIT)
        (void)(comm_side_await_calls(side) ?: comm_side_await_graphs(side));
    comm_proxy_stop(side, ending != ENDING_FAILED_EXIT);
    comm_watcher_stop(side);
    if (ending == ENDING_LEAVE)
        comm_side_unmap(side);
}

static void release(comm_gpu_side *side, bool alone)
{
    comm_proxy_free(side->proxy);
    for (size_t i = 0; i < COUNT(side->meshes); i++)
        comm_mesh_free(side->meshes[i]);
    comm_side_free_memory(side, alone);
    for (size_t i = 0; i < COUNT(side->last); i++)
        if (side->last[i].event)
            (void)ON_GPU(side->gpu, side->gpu->runtime.event_destroy(side->last[i].event));
    if (side->handover)
        (void)ON_GPU(side->gpu, side->gpu->runtime.event_destroy(side->handover));
    if (side->own_stream)
        (void)ON_GPU(side->gpu, side->gpu->runtime.stream_destroy(side->own_stream));
    free(side->islands.of_rank);
    free(side->islands.place_of_rank);
    free(side->islands.members);
    free(side->islands.starts);
    free(side->shares_gpu);
    free(side);
}

static void close_side(primuscomm_group *group, bool alone)
{
    release(group->gpu_side, alone);
}

static primuscomm_status set_up(comm_gpu_side *side)
{
    /* The GPU's runtime takes pinned memory away at exit, and our threads read that. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, comm_monitor_leave_first_at_exit);
    ALLOCATE(side->shares_gpu, side->group->size);
    TRY(find_islands(side->group, &side->islands));
    TRY(GPU_CALL(side->gpu, "making a stream", stream_create, &side->own_stream,
                 RUNTIME_NON_BLOCKING_STREAM));
    for (size_t i = 0; i < COUNT(side->last); i++)
        TRY(GPU_CALL(side->gpu, "making an event", event_create, &side->last[i].event,
                     RUNTIME_EVENT_WITHOUT_TIME));
    TRY(GPU_CALL(side->gpu, "making an event", event_create, &side->handover,
                 RUNTIME_EVENT_WITHOUT_TIME));
    return comm_watcher_start(side);
}

static primuscomm_status open_side(primuscomm_group *group, comm_gpu *gpu)
{
    comm_gpu_side *side;
    ALLOCATE(side, 1);
    *side = (comm_gpu_side){group, gpu, .sharers = 1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    primuscomm_status status = set_up(side);
    if (status != PRIMUSCOMM_OK)
        return release(side, true), status;
    group->settle_gpu_side = settle;
    group->close_gpu_side = close_side;
    group->gpu_side = side;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_gpu_call_begin(primuscomm_group *group, const primuscomm_queue *queue,
                                      comm_gpu_call *call)
{
    comm_gpu *gpu = comm_gpu_of(queue);
    REQUIRE(gpu, "the queue is not a GPU's");
    *call = (comm_gpu_call){NULL, queue->stream, comm_gpu_capture(gpu, queue->stream)};
    if (!group->gpu_side)
        TRY(comm_require_no_capture(call) ?: open_side(group, gpu));
    call->side = group->gpu_side;
    REQUIRE(call->side->gpu == gpu, "a group keeps to the GPU that it has used first");
    return comm_watcher_status(call->side);
}
