/* The public collectives: each checks its arguments, and goes to a plan, the GPU or the CPU. */
#include "../plan/select.h"
#include "../stream/enqueue.h"
#include "wait.h"

static primuscomm_status check_root(const primuscomm_group *group, int32_t root)
{
    REQUIRE(root >= 0 && root < group->size, "the root is %d, and there are %d ranks", root,
            group->size);
    return PRIMUSCOMM_OK;
}

static inline primuscomm_status reduce(primuscomm_group *group, const void *from, void *to,
                                       size_t count, primuscomm_type type, primuscomm_op op,
                                       int32_t recipient, const primuscomm_queue *queue)
{
    TRY(comm_check_reduction(type, op));
    TRY(comm_check_arrays(count, from, recipient < 0 || recipient == group->rank ? to : from));
    if (recipient == TO_ALL)
        RUN_PLAN_IF_CHOSEN(group, PRIMUSCOMM_ALLREDUCE, from, to,
                           count * primuscomm_type_size(type), type, op, queue);
    if (recipient == TO_EACH_ITS_SHARE)
        RUN_PLAN_IF_CHOSEN(group, PRIMUSCOMM_REDUCE_SCATTER, from, to,
                           count * primuscomm_type_size(type) * group->size, type, op, queue);
    comm_call call = comm_call_of(group, 'r', count, (uint64_t)recipient << 16 | type << 8 | op);
    comm_reduction how = {type, op, group->size};
    return comm_gpu_of(queue)
               ? comm_enqueue_reduction(&call, queue, from, to, count, how, recipient)
               : comm_reduce_ranks(&call, from, to, count, how, recipient);
}

primuscomm_status primuscomm_enqueue_allreduce(primuscomm_group *group, const void *from, void *to,
                                               size_t count, primuscomm_type type, primuscomm_op op,
                                               const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "an allreduce",
                      reduce(group, from, to, count, type, op, TO_ALL, queue));
}

primuscomm_status primuscomm_allreduce(primuscomm_group *group, const void *from, void *to,
                                       size_t count, primuscomm_type type, primuscomm_op op,
                                       const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue,
                    primuscomm_enqueue_allreduce(group, from, to, count, type, op, queue));
}

primuscomm_status primuscomm_enqueue_reduce_scatter(primuscomm_group *group, const void *from,
                                                    void *to, size_t count, primuscomm_type type,
                                                    primuscomm_op op, const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "a reduce-scatter",
                      reduce(group, from, to, count, type, op, TO_EACH_ITS_SHARE, queue));
}

primuscomm_status primuscomm_reduce_scatter(primuscomm_group *group, const void *from, void *to,
                                            size_t count, primuscomm_type type, primuscomm_op op,
                                            const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue,
                    primuscomm_enqueue_reduce_scatter(group, from, to, count, type, op, queue));
}

primuscomm_status primuscomm_enqueue_reduce(primuscomm_group *group, const void *from, void *to,
                                            size_t count, primuscomm_type type, primuscomm_op op,
                                            int32_t root, const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "a reduce",
                      check_root(group, root)
                          ?: reduce(group, from, to, count, type, op, root, queue));
}

primuscomm_status primuscomm_reduce(primuscomm_group *group, const void *from, void *to,
                                    size_t count, primuscomm_type type, primuscomm_op op,
                                    int32_t root, const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue,
                    primuscomm_enqueue_reduce(group, from, to, count, type, op, root, queue));
}

static primuscomm_status allgather(primuscomm_group *group, const void *from, void *to,
                                   size_t bytes, const primuscomm_queue *queue)
{
    TRY(comm_check_arrays(bytes, from, to));
    RUN_PLAN_IF_CHOSEN(group, PRIMUSCOMM_ALLGATHER, from, to, bytes, PRIMUSCOMM_UINT8,
                       PRIMUSCOMM_SUM, queue);
    comm_call call = comm_call_of(group, 'g', bytes, 0);
    return comm_gpu_of(queue) ? comm_enqueue_allgather(&call, queue, from, to, bytes)
                              : comm_allgather(&call, from, to, bytes);
}

primuscomm_status primuscomm_enqueue_allgather(primuscomm_group *group, const void *from, void *to,
                                               size_t bytes, const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "an allgather", allgather(group, from, to, bytes, queue));
}

primuscomm_status primuscomm_allgather(primuscomm_group *group, const void *from, void *to,
                                       size_t bytes, const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue, primuscomm_enqueue_allgather(group, from, to, bytes, queue));
}

static primuscomm_status broadcast(primuscomm_group *group, const void *from, void *to,
                                   size_t bytes, int32_t root, const primuscomm_queue *queue)
{
    TRY(check_root(group, root));
    TRY(comm_check_arrays(bytes, group->rank == root ? from : to, to));
    comm_call call = comm_call_of(group, 'c', bytes, root);
    return comm_gpu_of(queue) ? comm_enqueue_broadcast(&call, queue, from, to, bytes, root)
                              : comm_broadcast(&call, from, to, bytes, root);
}

primuscomm_status primuscomm_enqueue_broadcast(primuscomm_group *group, const void *from, void *to,
                                               size_t bytes, int32_t root,
                                               const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "a broadcast", broadcast(group, from, to, bytes, root, queue));
}

primuscomm_status primuscomm_broadcast(primuscomm_group *group, const void *from, void *to,
                                       size_t bytes, int32_t root, const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue,
                    primuscomm_enqueue_broadcast(group, from, to, bytes, root, queue));
}

static primuscomm_status alltoall(primuscomm_group *group, const void *from, void *to, size_t bytes,
                                  const primuscomm_queue *queue)
{
    TRY(comm_check_arrays(bytes, from, to));
    if (bytes)
        RUN_PLAN_IF_CHOSEN(group, PRIMUSCOMM_ALLTOALL, from, to, bytes * group->size,
                           PRIMUSCOMM_UINT8, PRIMUSCOMM_SUM, queue);
    comm_call call = comm_call_of(group, 'a', bytes, 0);
    return comm_gpu_of(queue) ? comm_enqueue_alltoall(&call, queue, from, to, bytes)
                              : comm_alltoall(&call, from, to, bytes);
}

primuscomm_status primuscomm_enqueue_alltoall(primuscomm_group *group, const void *from, void *to,
                                              size_t bytes, const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "an all-to-all", alltoall(group, from, to, bytes, queue));
}

primuscomm_status primuscomm_alltoall(primuscomm_group *group, const void *from, void *to,
                                      size_t bytes, const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue, primuscomm_enqueue_alltoall(group, from, to, bytes, queue));
}

static primuscomm_status run_plan(primuscomm_group *group, primuscomm_plan *plan,
                                  const primuscomm_request *request)
{
    REQUIRE(plan && request, "the plan or the request is NULL");
    TRY(comm_check_reduction(request->type, request->op));
    REQUIRE(request->op != PRIMUSCOMM_AVERAGE || (request->collective != PRIMUSCOMM_ALLGATHER &&
                                                  request->collective != PRIMUSCOMM_ALLTOALL),
            "this collective reduces nothing, so it has no average");
    TRY(comm_check_arrays(request->input_bytes, request->from, request->to));
    char text[ERROR_CAPACITY / 4];
    const char *mismatch = plan_mismatch(group, plan, request, text, sizeof text);
    REQUIRE(!mismatch, "the plan %s cannot serve this call: %s", plan->facts.name, mismatch);
    return plan_run(group, plan, request);
}

primuscomm_status primuscomm_enqueue_plan(primuscomm_group *group, primuscomm_plan *plan,
                                          const primuscomm_request *request)
{
    return GROUP_CALL(group, "a plan", run_plan(group, plan, request));
}

primuscomm_status primuscomm_plan_run(primuscomm_group *group, primuscomm_plan *plan,
                                      const primuscomm_request *request)
{
    if (!request)
        return primuscomm_enqueue_plan(group, plan, request);
    primuscomm_request copy = *request;
    return AND_WAIT(group, copy.queue, primuscomm_enqueue_plan(group, plan, &copy));
}
