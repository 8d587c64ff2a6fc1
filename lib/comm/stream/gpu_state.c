/* Creates and frees a group's GPU state. */
#include "../group/monitor.h"
#include "mesh.h"
#include "proxy.h"
#include "watchdog.h"

static primuscomm_status find_domains(const primuscomm_group *group, comm_ipc_domains *domains)
{
    domains->count = group->without_gpu_ipc ? group->size : group->hosts;
    ALLOCATE(domains->of_rank, group->size);
    ALLOCATE(domains->index_of_rank, group->size);
    ALLOCATE(domains->members, group->size);
    ALLOCATE(domains->starts, domains->count + 1);
    for (int32_t rank = 0; rank < group->size; rank++) {
        domains->of_rank[rank] = group->without_gpu_ipc ? rank : group->peers[rank].host_number;
        domains->index_of_rank[rank] = domains->starts[domains->of_rank[rank] + 1]++;
    }
    for (int32_t domain = 0; domain < domains->count; domain++)
        domains->starts[domain + 1] += domains->starts[domain];
    for (int32_t rank = 0; rank < group->size; rank++)
        domains->members[domains->starts[domains->of_rank[rank]] + domains->index_of_rank[rank]] =
            rank;
    return PRIMUSCOMM_OK;
}

/* The watchdog stops a failed group's kernels, so this wait for them ends too. */
static void stop_state(primuscomm_group *group, comm_ending ending)
{
    comm_gpu_state *state = group->gpu_state;
    if (state->is_ending)
        return;
    if (ending != ENDING_FAILED_EXIT)
        (void)(comm_state_await_calls(state) ?: comm_state_await_graphs(state));
    comm_proxy_stop(state, ending != ENDING_FAILED_EXIT);
    comm_watchdog_stop(state);
    if (ending == ENDING_LEAVE)
        comm_state_unmap(state);
}

static void release(comm_gpu_state *state, bool alone)
{
    comm_proxy_free(state->proxy);
    for (size_t i = 0; i < COUNT(state->meshes); i++)
        comm_mesh_free(state->meshes[i]);
    comm_state_free_memory(state, alone);
    for (size_t i = 0; i < COUNT(state->last); i++)
        if (state->last[i].event)
            (void)ON_GPU(state->gpu, state->gpu->runtime.event_destroy(state->last[i].event));
    if (state->handover)
        (void)ON_GPU(state->gpu, state->gpu->runtime.event_destroy(state->handover));
    if (state->own_stream)
        (void)ON_GPU(state->gpu, state->gpu->runtime.stream_destroy(state->own_stream));
    free(state->domains.of_rank);
    free(state->domains.index_of_rank);
    free(state->domains.members);
    free(state->domains.starts);
    free(state->shares_gpu);
    free(state);
}

static void close_state(primuscomm_group *group, bool alone)
{
    release(group->gpu_state, alone);
}

static primuscomm_status set_up(comm_gpu_state *state)
{
    /* The GPU's runtime frees pinned memory at exit, so our threads that read it must stop
     * first. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, comm_monitor_leave_first_at_exit);
    ALLOCATE(state->shares_gpu, state->group->size);
    TRY(find_domains(state->group, &state->domains));
    TRY(GPU_CALL(state->gpu, "making a stream", stream_create, &state->own_stream,
                 RUNTIME_NON_BLOCKING_STREAM));
    for (size_t i = 0; i < COUNT(state->last); i++)
        TRY(GPU_CALL(state->gpu, "making an event", event_create, &state->last[i].event,
                     RUNTIME_EVENT_WITHOUT_TIME));
    TRY(GPU_CALL(state->gpu, "making an event", event_create, &state->handover,
                 RUNTIME_EVENT_WITHOUT_TIME));
    return comm_watchdog_start(state);
}

static primuscomm_status open_state(primuscomm_group *group, comm_gpu *gpu)
{
    comm_gpu_state *state;
    ALLOCATE(state, 1);
    *state = (comm_gpu_state){group, gpu, .sharers = 1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    primuscomm_status status = set_up(state);
    if (status != PRIMUSCOMM_OK)
        return release(state, true), status;
    group->stop_gpu_state = stop_state;
    group->free_gpu_state = close_state;
    group->gpu_state = state;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_gpu_call_begin(primuscomm_group *group, const primuscomm_queue *queue,
                                      comm_gpu_call *call)
{
    comm_gpu *gpu = comm_gpu_of(queue);
    REQUIRE(gpu, "the queue is not a GPU's");
    *call = (comm_gpu_call){NULL, queue->stream, comm_gpu_capture(gpu, queue->stream)};
    if (!group->gpu_state)
        TRY(comm_require_no_capture(call) ?: open_state(group, gpu));
    call->state = group->gpu_state;
    REQUIRE(call->state->gpu == gpu, "a group keeps to the GPU that it has used first");
    return comm_watchdog_status(call->state);
}
