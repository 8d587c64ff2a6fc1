/*
 * The collectives on host memory. The caller has checked their arguments.
 *
 * They borrow the arrays until they return. Only the thread that is inside a call on the group uses
 * them.
 */
#pragma once

#include "../src/reduce.h"
#include "exchange.h"

/* The rank `step` places after or before this one. Each rank starts with a different peer, so that
 * no peer gets all the traffic at once. */
static inline int32_t comm_ahead(const primuscomm_group *group, int32_t step)
{
    return (group->rank + step) % group->size;
}

static inline int32_t comm_behind(const primuscomm_group *group, int32_t step)
{
    return (group->rank + group->size - step) % group->size;
}

/* No sum of sizes below this overflows. */
#define LARGEST_ARRAY ((size_t)1 << 46)

static inline primuscomm_status comm_check_arrays(size_t count, const void *from, const void *to)
{
    REQUIRE(count <= LARGEST_ARRAY, "%zu elements are more than any memory holds", count);
    REQUIRE(!count || (from && to), "an array is NULL");
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_barrier(comm_call *call);
primuscomm_status comm_allgather(comm_call *call, const void *from, char *to, size_t bytes);
primuscomm_status comm_broadcast(comm_call *call, const void *from, char *to, size_t bytes,
                                 int32_t root);
primuscomm_status comm_alltoall(comm_call *call, const char *from, char *to, size_t bytes);

/* The recipients of a reduction's result, where that is not a single rank. */
enum { TO_ALL = -1, TO_EACH_ITS_SHARE = -2 };

/* With TO_EACH_ITS_SHARE, `count` is that of one share. */
primuscomm_status comm_reduce_ranks(comm_call *call, const void *from, void *to, size_t count,
                                    comm_reduction how, int32_t recipient);
