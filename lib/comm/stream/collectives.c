/* Turns each collective into arguments of primuscomm_run_collective. */
#include "enqueue.h"
#include "mesh.h"

/* Up to this size, one wait and reading all the data is faster than two waits and reading a
 * share. */
enum { ONE_SHOT_BYTES = 512 << 10 };
/* A share of this size is worth another channel. */
enum { CHANNEL_BYTES = 4 << 10 };

static primuscomm_status enqueue(const comm_call *on_host, const primuscomm_queue *queue,
                                 collective_arguments args)
{
    comm_gpu_call call;
    comm_mesh *mesh;
    TRY(comm_gpu_call_begin(on_host->group, queue, &call));
    TRY(comm_mesh_of_collectives(&call, NULL, &mesh));
    args.mesh = comm_mesh_view(mesh, args.share / CHANNEL_BYTES, on_host->signature);
    int64_t even = (args.share + args.mesh.channels - 1) / args.mesh.channels;
    args.piece = MIN(ROUND_UP(even, 128), args.mesh.slot_bytes);
    return comm_enqueue(&call, KERNEL_primuscomm_run_collective, &args.mesh);
}

/* Each rank has a part of `bytes` for each rank. */
static collective_arguments in_parts(const comm_call *call, const void *from, void *to,
                                     size_t bytes)
{
    return (collective_arguments){.from = from,
                                  to,
                                  (int64_t)bytes * call->group->size,
                                  (int64_t)bytes,
                                  .from_stride = (int64_t)bytes,
                                  .shots = 1,
                                  .source = EVERY_RANK};
}

/* One array, which is the same on all ranks that get it. */
static collective_arguments merged(const comm_call *call, const void *from, void *to, size_t bytes,
                                   int32_t recipient)
{
    int64_t ranks = call->group->size, total = (int64_t)bytes;
    collective_arguments args = {.from = from,
                                 to,
                                 total,
                                 total,
                                 .shots = 1,
                                 .merges = true,
                                 .source = EVERY_RANK,
                                 .recipient = recipient};
    if (recipient != EVERY_RANK || (ranks > 2 && total * ranks > ONE_SHOT_BYTES)) {
        args.shots = 2;
        args.share = args.from_stride = ROUND_UP((total + ranks - 1) / ranks, 128);
    }
    return args;
}

primuscomm_status comm_enqueue_allgather(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t bytes)
{
    collective_arguments args = in_parts(call, from, to, bytes);
    args.from_stride = 0;
    return enqueue(call, queue, args);
}

primuscomm_status comm_enqueue_alltoall(const comm_call *call, const primuscomm_queue *queue,
                                        const void *from, void *to, size_t bytes)
{
    return enqueue(call, queue, in_parts(call, from, to, bytes));
}

primuscomm_status comm_enqueue_broadcast(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t bytes, int32_t root)
{
    collective_arguments args = merged(call, from, to, bytes, EVERY_RANK);
    args.source = root;
    return enqueue(call, queue, args);
}

primuscomm_status comm_enqueue_reduction(const comm_call *call, const primuscomm_queue *queue,
                                         const void *from, void *to, size_t count,
                                         comm_reduction how, int32_t recipient)
{
    size_t bytes = count * primuscomm_type_size(how.type);
    collective_arguments args =
        recipient == TO_EACH_ITS_SHARE
            ? in_parts(call, from, to, bytes)
            : merged(call, from, to, bytes, recipient == TO_ALL ? EVERY_RANK : recipient);
    args.merges = true;
    args.type = how.type;
    args.op = how.op;
    return enqueue(call, queue, args);
}
