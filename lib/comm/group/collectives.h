#pragma once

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

static inline primuscomm_status comm_check_root(const primuscomm_group *group, int32_t root)
{
    REQUIRE(root >= 0 && root < group->size, "the root is %d, and there are %d ranks", root,
            group->size);
    return PRIMUSCOMM_OK;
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
