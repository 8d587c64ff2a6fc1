/*
 * Concurrent sends and receives of host memory, from which the CPU's collectives are built.
 *
 * A comm_call lives on the stack of the thread that is inside a call on the group. It borrows its
 * list of transfers, usually from the group, and the data until comm_flush returns.
 */
#pragma once

#include "group.h"

/* The state of one call, across its rounds of transfers. */
typedef struct {
    primuscomm_group *group;
    uint32_t signature;
    primuscomm_transfer *transfers;
    size_t count;
} comm_call;

/* A hash that is equal on ranks that make the same call. `a` and `b` are the arguments that must
 * match. */
static inline uint32_t comm_signature(char kind, uint64_t a, uint64_t b)
{
    return ((a * 0x9e3779b97f4a7c15 ^ b) * 0xbf58476d1ce4e5b9 + kind) * 0x94d049bb133111eb >> 32;
}

static inline comm_call comm_call_of(primuscomm_group *group, char kind, uint64_t a, uint64_t b)
{
    return (comm_call){group, comm_signature(kind, a, b)};
}

/* Makes room for `most` transfers. The next two functions add them, and comm_flush runs them. */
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
/* Checks that a rank's sends to itself have their receives. With `copies` it also does them. */
primuscomm_status comm_match_own_transfers(const comm_call *call, bool copies);

/* The memory belongs to the group, and is valid until the next comm_scratch. */
primuscomm_status comm_scratch(primuscomm_group *group, size_t bytes, char **scratch);

static inline void comm_copy(void *to, const void *from, size_t bytes)
{
    if (bytes && to != from)
        memmove(to, from, bytes);
}
