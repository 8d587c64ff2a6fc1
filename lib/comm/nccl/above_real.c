/* On top of the real NCCL: a plan serves a call, or else the call is forwarded. */
#include "shim.h"

enum { NCCL_UINT8 = 1 };

nccl_result shim_forward_call(void *handle, const shim_call *call)
{
    static const char *const names[] = {
        "ncclAllReduce", "ncclAllGather", "ncclReduceScatter", "ncclAlltoAll", "ncclBroadcast",
        "ncclReduce",    "ncclGather",    "ncclScatter",       "ncclSend",     "ncclRecv"};
    shim_call_kind kind = call->kind;
    uintptr_t words[11] = {0}, *next = words;
    if (kind != CALL_RECEIVE)
        *next++ = WORD(call->from);
    if (kind != CALL_SEND)
        *next++ = WORD(call->to);
    *next++ = call->count;
    *next++ = call->type;
    if (kind == CALL_ALLREDUCE || kind == CALL_REDUCE_SCATTER || kind == CALL_REDUCE)
        *next++ = call->op;
    if (kind > CALL_ALLTOALL)
        *next++ = call->rank;
    *next++ = WORD(handle);
    *next = WORD(call->stream);
    bool is_rccls = kind == CALL_ALLTOALL && shim_real("ncclAllToAll");
    return shim_forward(is_rccls ? "ncclAllToAll" : names[kind], words);
}

/* A communicator that does not block may still be putting work into its stream. */
static nccl_result settle(const shim_comm *comm, nccl_result result)
{
    while (result == NCCL_IN_PROGRESS) {
        nccl_result state;
        result = FORWARD("ncclCommGetAsyncError", WORD(comm->handle), WORD(&state)) ?: state;
        sched_yield();
    }
    return result;
}

/* Our id travels through the real library. */
static nccl_result join(shim_comm *comm, void *stream)
{
    primuscomm_id id = {{0}};
    void *copy = NULL;
    primuscomm_device *device = comm->device;
    nccl_result result = shim_result((comm->rank ? PRIMUSCOMM_OK : primuscomm_id_create(&id)) ?: primuscomm_alloc(device, sizeof id, &copy) ?: primuscomm_copy(device, copy, &id, sizeof id, stream));
    result =
        result
            ?: settle(comm, shim_forward_call(comm->handle,
                                              &(shim_call){CALL_BROADCAST, copy, copy, sizeof id,
                                                           NCCL_UINT8, .stream = stream}));
    result = result ?: shim_result(primuscomm_copy(device, &id, copy, sizeof id, stream) ?: primuscomm_synchronize(device, stream) ?: primuscomm_join(&(primuscomm_join_options){&id, comm->rank, comm->size}, &comm->group));
    primuscomm_free(device, copy);
    return result;
}

static nccl_result try_plan(const shim_call *call, bool *served)
{
    shim_comm *comm = call->comm;
    primuscomm_queue queue = {comm->device, call->stream};
    primuscomm_request request;
    primuscomm_plan *plan = NULL;
    /* A plan may need memory at a new size, which a capture cannot give. */
    if (primuscomm_is_capturing(queue.device, queue.stream) ||
        shim_request_of(call, &queue, &request) != PRIMUSCOMM_OK)
        return NCCL_SUCCESS;
    nccl_result result = settle(comm, NCCL_IN_PROGRESS)
                             ?: comm->group ? NCCL_SUCCESS
                                            : join(comm, call->stream);
    result = result ?: shim_result(primuscomm_select(comm->group, &request, &plan));
    *served = plan;
    return result || !plan ? result
                           : shim_result(primuscomm_enqueue_plan(comm->group, plan, &request));
}

nccl_result shim_run_above_real(const shim_call *calls, size_t count)
{
    AUTO_FREE bool *served = calloc(count, sizeof *served);
    nccl_result result = served ? NCCL_SUCCESS : NCCL_SYSTEM_ERROR;
    for (size_t i = 0; i < count && !result; i++)
        result = try_plan(&calls[i], &served[i]);
    if (result || (result = FORWARD("ncclGroupStart", 0)))
        return result;
    for (size_t i = 0; i < count && !result; i++)
        result = served[i] ? NCCL_SUCCESS : shim_forward_call(calls->comm->handle, &calls[i]);
    nccl_result ending = settle(calls->comm, FORWARD("ncclGroupEnd", 0));
    return result ?: ending;
}
