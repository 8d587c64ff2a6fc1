/* The public calls that are made of sends and receives. */
#include "../stream/enqueue.h"
#include "wait.h"

static primuscomm_status run(comm_call *call, const primuscomm_queue *queue)
{
    return comm_gpu_of(queue) ? comm_enqueue_exchange(call, queue) : comm_flush(call);
}

static primuscomm_status add_parts(comm_call *call, char *data, const size_t *sizes, bool sends)
{
    REQUIRE(sizes, "a list of sizes is NULL");
    size_t at = 0;
    for (int32_t rank = 0; rank < call->group->size; at += sizes[rank++]) {
        TRY(comm_check_arrays(sizes[rank], data, data));
        call->transfers[call->count++] =
            (primuscomm_transfer){sizes[rank] ? data + at : NULL, sizes[rank], rank, sends};
    }
    return PRIMUSCOMM_OK;
}

/* The transfers get a list of their own, because creating a window reuses the group's list. */
static primuscomm_status alltoallv(primuscomm_group *group, const void *from,
                                   const size_t *from_bytes, void *to, const size_t *to_bytes,
                                   const primuscomm_queue *queue)
{
    REQUIRE(from != to || !from, "the arrays must not overlap");
    AUTO_FREE primuscomm_transfer *transfers = NULL;
    ALLOCATE(transfers, 2 * group->size);
    comm_call call = {group, comm_signature('v', 0, 0), transfers};
    TRY(add_parts(&call, to, to_bytes, false));
    TRY(add_parts(&call, (char *)from, from_bytes, true));
    return run(&call, queue);
}

primuscomm_status primuscomm_enqueue_alltoallv(primuscomm_group *group, const void *from,
                                               const size_t *from_bytes, void *to,
                                               const size_t *to_bytes,
                                               const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "an all-to-all",
                      alltoallv(group, from, from_bytes, to, to_bytes, queue));
}

primuscomm_status primuscomm_alltoallv(primuscomm_group *group, const void *from,
                                       const size_t *from_bytes, void *to, const size_t *to_bytes,
                                       const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue,
                    primuscomm_enqueue_alltoallv(group, from, from_bytes, to, to_bytes, queue));
}

static primuscomm_status exchange(primuscomm_group *group, const primuscomm_transfer *transfers,
                                  size_t count, const primuscomm_queue *queue)
{
    REQUIRE(transfers || !count, "the transfers are NULL");
    for (size_t i = 0; i < count; i++) {
        REQUIRE(transfers[i].peer >= 0 && transfers[i].peer < group->size,
                "there is no rank %d among %d", transfers[i].peer, group->size);
        REQUIRE(transfers[i].data || !transfers[i].bytes, "the data of a transfer is NULL");
    }
    comm_call call = {group, comm_signature('x', 0, 0), (primuscomm_transfer *)transfers, count};
    return run(&call, queue);
}

primuscomm_status primuscomm_enqueue_exchange(primuscomm_group *group,
                                              const primuscomm_transfer *transfers, size_t count,
                                              const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "an exchange", exchange(group, transfers, count, queue));
}

primuscomm_status primuscomm_exchange(primuscomm_group *group, const primuscomm_transfer *transfers,
                                      size_t count, const primuscomm_queue *queue)
{
    return AND_WAIT(group, queue, primuscomm_enqueue_exchange(group, transfers, count, queue));
}

static primuscomm_status transfer_one(primuscomm_group *group, primuscomm_transfer one,
                                      const primuscomm_queue *queue)
{
    return GROUP_CALL(group, one.sends ? "a send" : "a receive", exchange(group, &one, 1, queue));
}

primuscomm_status primuscomm_send(primuscomm_group *group, const void *from, size_t bytes,
                                  int32_t peer, const primuscomm_queue *queue)
{
    primuscomm_transfer one = {(void *)from, bytes, peer, true};
    return AND_WAIT(group, queue, transfer_one(group, one, queue));
}

primuscomm_status primuscomm_receive(primuscomm_group *group, void *to, size_t bytes, int32_t peer,
                                     const primuscomm_queue *queue)
{
    primuscomm_transfer one = {to, bytes, peer, false};
    return AND_WAIT(group, queue, transfer_one(group, one, queue));
}
