/* The public calls that wait for a group's GPU work, or prepare the group for it. */
#include "wait.h"

#include "../stream/mesh.h"
#include "../stream/watchdog.h"

static primuscomm_status change_stream(primuscomm_group *group, const primuscomm_queue *queue,
                                       primuscomm_queue *own)
{
    REQUIRE(!primuscomm_is_capturing(queue->device, queue->stream),
            "it cannot be captured; use the call that has \"enqueue\" in its name");
    comm_gpu_call call;
    TRY(comm_gpu_call_begin(group, queue, &call));
    comm_gpu_state *state = call.state;
    *own = (primuscomm_queue){queue->device, state->own_stream};
    TRY(GPU_CALL(state->gpu, "recording an event", event_record, state->handover, queue->stream));
    return GPU_CALL(state->gpu, "ordering streams", stream_wait_event, state->own_stream,
                    state->handover, 0);
}

primuscomm_status comm_before_waiting_call(primuscomm_group *group, const primuscomm_queue *queue,
                                           primuscomm_queue *own)
{
    return GROUP_CALL(group, "a call on a GPU", change_stream(group, queue, own));
}

static primuscomm_status await_stream(primuscomm_group *group, const primuscomm_queue *queue)
{
    if (comm_gpu_of(queue))
        TRY(comm_gpu_synchronize(comm_gpu_of(queue), queue->stream));
    return group->gpu_state ? comm_watchdog_status(group->gpu_state) : PRIMUSCOMM_OK;
}

primuscomm_status comm_after_waiting_call(primuscomm_group *group, const primuscomm_queue *queue)
{
    return GROUP_CALL(group, group->call, await_stream(group, queue));
}

/* This waits even if the group has failed, so that the caller may free its arrays afterwards. */
primuscomm_status primuscomm_wait(primuscomm_group *group, const primuscomm_queue *queue)
{
    REQUIRE(group, "the group is NULL");
    primuscomm_status status = await_stream(group, queue);
    return GROUP_CALL(group, "a call in the stream", status);
}

static primuscomm_status connect_all(primuscomm_group *group, const primuscomm_queue *queue)
{
    comm_gpu_call call;
    comm_mesh *mesh;
    return !comm_gpu_of(queue) ? PRIMUSCOMM_OK : comm_gpu_call_begin(group, queue, &call) ?: comm_mesh_of_collectives(&call, NULL, &mesh);
}

primuscomm_status primuscomm_connect(primuscomm_group *group, const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "the connection of the GPU", connect_all(group, queue));
}

int32_t primuscomm_is_busy(primuscomm_group *group)
{
    return group->gpu_state && comm_state_is_busy(group->gpu_state);
}

void primuscomm_set_max_blocks(primuscomm_group *group, int32_t blocks)
{
    group->max_blocks = blocks > 0 ? blocks : group->usual_max_blocks;
}
