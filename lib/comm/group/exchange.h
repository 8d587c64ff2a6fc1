/* Sends and receives, side by side. All else that passes between ranks is made of these. */
#pragma once

#include "../src/device.h"
#include "group.h"

/* What a call's steps share. */
typedef struct {
    primuscomm_group *group;
    comm_gpu *gpu; /* NULL for host memory */
    primuscomm_stream stream;
    uint32_t signature; /* the same on ranks that make the same call */
    primuscomm_transfer *transfers;
    size_t count;
} comm_call;

/* `a` and `b` are the arguments on which the ranks must agree. */
static inline comm_call comm_call_of(primuscomm_group *group, const primuscomm_queue *queue,
                                     char kind, uint64_t a, uint64_t b)
{
    comm_gpu *gpu = queue && queue->device ? queue->device->gpu : NULL;
    uint64_t mixed = ((a * 0x9e3779b97f4a7c15 ^ b) * 0xbf58476d1ce4e5b9 + kind + (gpu ? 256 : 0)) *
                     0x94d049bb133111eb;
    return (comm_call){group, gpu, gpu ? queue->stream : NULL, (uint32_t)(mixed >> 32)};
}

/* Makes room for `most` transfers, which these add and comm_flush does. */
primuscomm_status comm_prepare(comm_call *call, size_t most);
static inline void comm_add_send(comm_call *call, int32_t peer, const void *data, size_t bytes)
{
    call->transfers[call->count++] = (primuscomm_transfer){(void *)data, bytes, peer, true};
}
static inline void comm_add_receive(comm_call *call, int32_t peer, void *data, size_t bytes)
{
    call->transfers[call->count++] = (primuscomm_transfer){data, bytes, peer, false};
}
primuscomm_status comm_flush(comm_call *call);

/* In the call's kind of memory. The scratch lasts until it is next asked for. */
primuscomm_status comm_scratch(const comm_call *call, size_t bytes, char **scratch);
primuscomm_status comm_copy(const comm_call *call, void *to, const void *from, size_t bytes);
primuscomm_status comm_finish(const comm_call *call);

/* The two halves of comm_flush. They pass over transfers with this rank itself. */
primuscomm_status comm_exchange_on_host(primuscomm_group *group,
                                        const primuscomm_transfer *transfers, size_t count,
                                        uint32_t signature);
primuscomm_status comm_exchange_on_gpu(const comm_call *call);
