/* NCCL's calls that move data, and ncclGroupStart and ncclGroupEnd, which defer them. */
#include "shim.h"

typedef LIST(shim_call) call_list;

static _Thread_local int depth;
static _Thread_local call_list held;

static nccl_result run(shim_comm *comm, const shim_call *calls, size_t count)
{
    comm->users++;
    nccl_result result = (shim_forwards() ? shim_run_above_real : shim_run)(calls, count);
    comm->users--;
    return result;
}

static primuscomm_status hold(call_list *list, const shim_call *call)
{
    PUSH(*list, *call);
    return PRIMUSCOMM_OK;
}

nccl_result shim_submit(shim_call call)
{
    return depth ? shim_result(hold(&held, &call)) : run(call.comm, &call, 1);
}

typedef struct {
    shim_comm *comm;
    call_list calls;
    pthread_t thread;
    bool is_threaded;
    nccl_result result;
} batch;

static void *run_batch(void *context)
{
    batch *self = context;
    self->result = run(self->comm, self->calls.items, self->calls.count);
    return NULL;
}

/* One thread may drive several ranks that wait for each other, so each communicator gets its own
 * thread. */
static nccl_result run_side_by_side(const call_list *calls, batch *batches)
{
    size_t count = 0;
    nccl_result result = NCCL_SUCCESS;
    EACH (call, *calls) {
        size_t i = 0;
        while (i < count && batches[i].comm != call->comm)
            i++;
        batches[i].comm = call->comm;
        if ((result = shim_result(hold(&batches[i].calls, call))))
            break;
        count = MAX(count, i + 1);
    }
    for (size_t i = count; !result && i--;)
        if (!i || !(batches[i].is_threaded =
                        pthread_create(&batches[i].thread, NULL, run_batch, &batches[i]) == 0))
            run_batch(&batches[i]);
    for (size_t i = 0; i < count; i++) {
        if (batches[i].is_threaded)
            pthread_join(batches[i].thread, NULL);
        result = result ?: batches[i].result;
        free(batches[i].calls.items);
    }
    return result;
}

EXPORTED nccl_result ncclGroupStart(void)
{
    nccl_result result = shim_forwards() ? FORWARD(__func__, 0) : NCCL_SUCCESS;
    depth += result == NCCL_SUCCESS;
    return result;
}

EXPORTED nccl_result ncclGroupEnd(void)
{
    if (!depth)
        return shim_result(FAIL(PRIMUSCOMM_MISMATCH, "ncclGroupEnd has no ncclGroupStart"));
    call_list calls = --depth ? (call_list){0} : held;
    held = depth ? held : (call_list){0};
    nccl_result result = shim_forwards() ? FORWARD(__func__, 0) : NCCL_SUCCESS;
    if (calls.count && (result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS)) {
        AUTO_FREE batch *batches = calloc(calls.count, sizeof *batches);
        result = (batches ? run_side_by_side(&calls, batches) : NCCL_SYSTEM_ERROR) ?: result;
    }
    free(calls.items);
    return result;
}

/* This ends the group without running it. The real library has not seen the deferred calls, so it
 * cannot estimate them. */
EXPORTED nccl_result ncclGroupSimulateEnd(void *estimate)
{
    bool incomplete = held.count;
    depth -= depth > 0;
    held.count = depth ? held.count : 0;
    return FORWARD(__func__, WORD(estimate))
               ?: incomplete
                  ? shim_result(FAIL(PRIMUSCOMM_MISMATCH, "a plan's time cannot be estimated"))
                  : NCCL_SUCCESS;
}

/* Above the real library, a call is held only if a plan might serve it. */
static nccl_result submit(void *handle, shim_call call)
{
    int32_t has_plans = false;
    int size = 0;
    if (shim_forwards() && call.kind <= CALL_ALLTOALL && handle &&
        FORWARD("ncclCommCount", WORD(handle), WORD(&size)) == NCCL_SUCCESS) {
        nccl_result result = shim_result(primuscomm_has_plans(size, &has_plans));
        if (result)
            return result;
    }
    if (shim_forwards() && !has_plans)
        return shim_forward_call(handle, &call);
    return shim_result(shim_comm_of(handle, &call.comm)) ?: shim_submit(call);
}

#define ARRAYS const void *from, void *to, size_t count, int type
#define PLACE void *comm, void *stream
#define SUBMIT(kind, from, to, op, rank)                                                           \
    return submit(comm, (shim_call){kind, from, to, count, type, op, rank, stream})

EXPORTED nccl_result ncclAllReduce(ARRAYS, int op, PLACE)
{
    SUBMIT(CALL_ALLREDUCE, from, to, op, 0);
}

EXPORTED nccl_result ncclAllGather(ARRAYS, PLACE)
{
    SUBMIT(CALL_ALLGATHER, from, to, 0, 0);
}

EXPORTED nccl_result ncclReduceScatter(ARRAYS, int op, PLACE)
{
    SUBMIT(CALL_REDUCE_SCATTER, from, to, op, 0);
}

EXPORTED nccl_result ncclAlltoAll(ARRAYS, PLACE)
{
    SUBMIT(CALL_ALLTOALL, from, to, 0, 0);
}

EXPORTED nccl_result ncclAllToAll(ARRAYS, PLACE)
{
    SUBMIT(CALL_ALLTOALL, from, to, 0, 0);
}

EXPORTED nccl_result ncclBroadcast(ARRAYS, int root, PLACE)
{
    SUBMIT(CALL_BROADCAST, from, to, 0, root);
}

EXPORTED nccl_result ncclBcast(void *data, size_t count, int type, int root, PLACE)
{
    SUBMIT(CALL_BROADCAST, data, data, 0, root);
}

EXPORTED nccl_result ncclReduce(ARRAYS, int op, int root, PLACE)
{
    SUBMIT(CALL_REDUCE, from, to, op, root);
}

EXPORTED nccl_result ncclGather(ARRAYS, int root, PLACE)
{
    SUBMIT(CALL_GATHER, from, to, 0, root);
}

EXPORTED nccl_result ncclScatter(ARRAYS, int root, PLACE)
{
    SUBMIT(CALL_SCATTER, from, to, 0, root);
}

EXPORTED nccl_result ncclSend(const void *from, size_t count, int type, int peer, PLACE)
{
    SUBMIT(CALL_SEND, from, NULL, 0, peer);
}

EXPORTED nccl_result ncclRecv(void *to, size_t count, int type, int peer, PLACE)
{
    SUBMIT(CALL_RECEIVE, NULL, to, 0, peer);
}
