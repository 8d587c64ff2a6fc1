/* The collectives on host memory. Their arguments have been checked. */
#pragma once

#include "../src/reduce.h"
#include "exchange.h"

/* The rank `step` places after or before this one. Each starts with another, so none is mobbed. */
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

/* Who gets a reduction's result, if not one rank. */
enum { TO_ALL = -1, TO_EACH_ITS_SHARE = -2 };

/* With TO_EACH_ITS_SHARE, `count` is that of one share. */
primuscomm_status comm_reduce_ranks(comm_call *call, const void *from, void *to, size_t count,
                                    comm_reduction how, int32_t recipient);
