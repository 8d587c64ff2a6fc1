/* NCCL's calls on our own groups. */
#include "shim.h"

typedef LIST(primuscomm_transfer) transfer_list;

enum { NCCL_FIRST_FP8 = 10, NCCL_TYPES = 12 };

primuscomm_status shim_request_of(const shim_call *call, const primuscomm_queue *queue,
                                  primuscomm_request *request)
{
    static const primuscomm_type types[NCCL_TYPES] = {
        PRIMUSCOMM_INT8,    PRIMUSCOMM_UINT8,    PRIMUSCOMM_INT32,   PRIMUSCOMM_UINT32,
        PRIMUSCOMM_INT64,   PRIMUSCOMM_UINT64,   PRIMUSCOMM_FLOAT16, PRIMUSCOMM_FLOAT32,
        PRIMUSCOMM_FLOAT64, PRIMUSCOMM_BFLOAT16, PRIMUSCOMM_UINT8,   PRIMUSCOMM_UINT8};
    static const primuscomm_op ops[] = {PRIMUSCOMM_SUM, PRIMUSCOMM_PRODUCT, PRIMUSCOMM_MAX,
                                        PRIMUSCOMM_MIN, PRIMUSCOMM_AVERAGE};
    bool reduces = call->kind == CALL_ALLREDUCE || call->kind == CALL_REDUCE_SCATTER ||
                   call->kind == CALL_REDUCE;
    REQUIRE((unsigned)call->type < (reduces ? NCCL_FIRST_FP8 : NCCL_TYPES) &&
                (unsigned)call->op < COUNT(ops),
            "the type %d with the operator %d takes the real NCCL", call->type, call->op);
    size_t parts =
        call->kind == CALL_REDUCE_SCATTER || call->kind == CALL_ALLTOALL ? call->comm->size : 1;
    *request = (primuscomm_request){(primuscomm_collective)call->kind,
                                    call->from,
                                    call->to,
                                    call->count * primuscomm_type_size(types[call->type]) * parts,
                                    reduces ? types[call->type] : PRIMUSCOMM_UINT8,
                                    ops[call->op],
                                    queue};
    return PRIMUSCOMM_OK;
}

/* Creating the windows now lets a communicator's first call be captured, and keeps it from
 * blocking. */
static primuscomm_status connect_gpu(const shim_comm *comm)
{
    return primuscomm_connect(comm->group, &(primuscomm_queue){comm->device});
}

static primuscomm_status split(const shim_call *call)
{
    primuscomm_group *group;
    shim_comm *part;
    *(void **)call->to = NULL;
    TRY(primuscomm_split(call->comm->group, call->rank, call->op, &group));
    if (!group)
        return PRIMUSCOMM_OK;
    TRY(shim_comm_new(NULL, primuscomm_rank(group), primuscomm_size(group), call->comm->gpu,
                      &part));
    part->group = group;
    *(void **)call->to = part;
    return connect_gpu(part);
}

static primuscomm_status gather_or_scatter(const shim_call *call, const primuscomm_request *request)
{
    bool gathers = call->kind == CALL_GATHER;
    size_t bytes = request->input_bytes,
           parts = call->rank == call->comm->rank ? call->comm->size : 0;
    AUTO_FREE primuscomm_transfer *all = NULL;
    ALLOCATE(all, parts + 1);
    for (size_t i = 0; i < parts; i++)
        all[i] = (primuscomm_transfer){(char *)(gathers ? call->to : call->from) + i * bytes, bytes,
                                       (int32_t)i, !gathers};
    all[parts] =
        (primuscomm_transfer){gathers ? (void *)call->from : call->to, bytes, call->rank, gathers};
    return primuscomm_enqueue_exchange(call->comm->group, all, parts + 1, request->queue);
}

static primuscomm_status serve(const shim_call *call, transfer_list *transfers)
{
    shim_comm *comm = call->comm;
    primuscomm_group *group = comm->group;
    if (call->kind == CALL_JOIN)
        return primuscomm_join(&(primuscomm_join_options){&call->id, comm->rank, comm->size},
                               &comm->group)
                   ?: connect_gpu(comm);
    if (call->kind == CALL_SPLIT)
        return split(call);
    primuscomm_queue queue = {comm->device, call->stream};
    primuscomm_request asked;
    TRY(shim_request_of(call, &queue, &asked));
    switch (call->kind) {
    case CALL_ALLREDUCE:
        return primuscomm_enqueue_allreduce(group, call->from, call->to, call->count, asked.type,
                                            asked.op, &queue);
    case CALL_ALLGATHER:
        return primuscomm_enqueue_allgather(group, call->from, call->to, asked.input_bytes, &queue);
    case CALL_REDUCE_SCATTER:
        return primuscomm_enqueue_reduce_scatter(group, call->from, call->to, call->count,
                                                 asked.type, asked.op, &queue);
    case CALL_ALLTOALL:
        return primuscomm_enqueue_alltoall(group, call->from, call->to,
                                           asked.input_bytes / comm->size, &queue);
    case CALL_BROADCAST:
        return primuscomm_enqueue_broadcast(group, call->from, call->to, asked.input_bytes,
                                            call->rank, &queue);
    case CALL_REDUCE:
        return primuscomm_enqueue_reduce(group, call->from, call->to, call->count, asked.type,
                                         asked.op, call->rank, &queue);
    case CALL_GATHER:
    case CALL_SCATTER:
        return gather_or_scatter(call, &asked);
    default:
        PUSH(*transfers, (primuscomm_transfer){call->to ?: (void *)call->from, asked.input_bytes,
                                               call->rank, call->kind == CALL_SEND});
        return PRIMUSCOMM_OK;
    }
}

/* A group orders its calls across streams. So an empty call on another stream, made before and
 * after the exchange, makes the exchange and that stream wait for each other. */
static primuscomm_status join_streams(const shim_call *calls, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (calls[i].stream != calls->stream && calls[i].stream != calls[i - 1].stream)
            TRY(primuscomm_enqueue_exchange(
                calls->comm->group, NULL, 0,
                &(primuscomm_queue){calls->comm->device, calls[i].stream}));
    return PRIMUSCOMM_OK;
}

static primuscomm_status exchange(const shim_call *calls, size_t count, const transfer_list *all)
{
    TRY(join_streams(calls, count));
    TRY(primuscomm_enqueue_exchange(calls->comm->group, all->items, all->count,
                                    &(primuscomm_queue){calls->comm->device, calls->stream}));
    return join_streams(calls, count);
}

/* Collectives come first, in their order; then all sends and receives side by side. */
nccl_result shim_run(const shim_call *calls, size_t count)
{
    transfer_list transfers = {0};
    primuscomm_status status = PRIMUSCOMM_OK;
    for (size_t i = 0; i < count && status == PRIMUSCOMM_OK; i++)
        status = serve(&calls[i], &transfers);
    if (status == PRIMUSCOMM_OK && transfers.count)
        status = exchange(calls, count, &transfers);
    free(transfers.items);
    return shim_result(status);
}
