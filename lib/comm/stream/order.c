/* Launches, and their order. Channels count messages, so two calls must never run at once. */
#include "gpu_state.h"

primuscomm_status comm_require_no_capture(const comm_gpu_call *call)
{
    REQUIRE(!call->capture, "it needs memory that cannot be made within a capture; make the same "
                            "call once before the capture");
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_gpu_call_follow(const comm_gpu_call *call)
{
    const comm_last_call *last = &call->state->last[call->capture != 0];
    bool is_same =
        last->stream == call->stream && (uintptr_t)call->stream != RUNTIME_STREAM_OF_THREAD;
    if (!last->is_set || last->capture != call->capture || is_same)
        return PRIMUSCOMM_OK;
    return GPU_CALL(call->state->gpu, "ordering streams", stream_wait_event, call->stream,
                    last->event, 0);
}

primuscomm_status comm_gpu_call_end(const comm_gpu_call *call)
{
    comm_last_call *last = &call->state->last[call->capture != 0];
    last->stream = call->stream;
    last->capture = call->capture;
    last->is_set = true;
    return GPU_CALL(call->state->gpu, "recording an event", event_record, last->event,
                    call->stream);
}

/* Ranks on one GPU wait for each other, so all their blocks must fit on it together. */
static int32_t most_blocks(const comm_gpu_state *state)
{
    int32_t room = MAX(state->gpu->sm_count / state->sharers, 1);
    return MIN(MIN(state->group->max_blocks ?: MOST_BLOCKS, MOST_BLOCKS), room);
}

primuscomm_status comm_launch_on_mesh(const comm_gpu_call *call, comm_kernel kernel,
                                      mesh_view *view, int32_t blocks, int32_t threads)
{
    comm_gpu *gpu = call->state->gpu;
    /* Use the fewest blocks that still finish in the same number of passes. */
    int32_t most = most_blocks(call->state), turns = (blocks + most - 1) / most;
    view->blocks = (blocks + turns - 1) / turns;
    view->threads = MIN(threads, gpu->most_threads[kernel]);
    return comm_gpu_launch_threads(gpu, kernel, view->blocks, view->threads, view, call->stream);
}

primuscomm_status comm_enqueue(const comm_gpu_call *call, comm_kernel kernel, mesh_view *view)
{
    TRY(comm_gpu_call_follow(call));
    TRY(comm_launch_on_mesh(call, kernel, view, view->channels, MESH_THREADS));
    return comm_gpu_call_end(call);
}

/* An event that has never been recorded counts as done. */
primuscomm_status comm_state_await_calls(comm_gpu_state *state)
{
    return GPU_CALL(state->gpu, "waiting for the group's calls", event_synchronize,
                    state->last[0].event);
}

primuscomm_status comm_state_await_graphs(comm_gpu_state *state)
{
    return state->last[1].is_set ? GPU_CALL(state->gpu, "waiting for graphs", synchronize_all)
                                 : PRIMUSCOMM_OK;
}

/* Outside the relaxed capture mode, the query would invalidate a capture on another thread. */
static int query_calls(const comm_gpu_state *state)
{
    const comm_runtime *runtime = &state->gpu->runtime;
    int mode = RUNTIME_RELAXED_CAPTURE;
    runtime->swap_capture_mode(&mode);
    int answer = runtime->event_query(state->last[0].event);
    runtime->swap_capture_mode(&mode);
    return answer;
}

bool comm_state_is_busy(comm_gpu_state *state)
{
    for (int block = 0; block < MOST_BLOCKS; block++)
        if ((uint32_t)__atomic_load_n(&state->watch->waits[block], __ATOMIC_RELAXED))
            return true;
    return ON_GPU(state->gpu, query_calls(state)) != 0;
}
