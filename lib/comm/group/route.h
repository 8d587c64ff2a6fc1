/* A destination is a rank, or with max_tokens an expert. A bin is one of this rank's own. */
#pragma once

#include "collectives.h"

struct primuscomm_route {
    primuscomm_group *group;
    comm_gpu *gpu;
    primuscomm_routing routing;
    primuscomm_row_table table; /* without its rows */
    int32_t bins, destinations;
    int64_t bin_rows; /* how far apart the bins lie in the received array */
    int32_t *counts;  /* [ranks, ranks + experts]: each rank's tokens for each rank, then expert */
    int32_t *expert_counts;
    bool by_expert;
};

static inline int64_t comm_route_count(const primuscomm_route *route, int64_t source,
                                       int32_t destination)
{
    int32_t ranks = route->routing.ranks;
    return route->counts[source * (ranks + route->routing.experts) +
                         (route->by_expert ? ranks : 0) + destination];
}

/* The rows that the ranks below `source` send to a destination. */
int64_t comm_route_rows_before(const primuscomm_route *route, int32_t source, int32_t destination);
