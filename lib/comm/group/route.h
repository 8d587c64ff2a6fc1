/*
 * The route of a dispatch: how many rows each rank sends to each destination.
 *
 * A destination is a rank, or with max_tokens an expert. A bin is a destination on this rank. A
 * route owns its counts, and primuscomm_ep_route_free frees it. It borrows the group, topk_idx and
 * the layout's slots.
 */
#pragma once

#include "collectives.h"

struct primuscomm_route {
    primuscomm_group *group;
    const void *gpu; /* that it was made for */
    primuscomm_routing routing;
    primuscomm_row_table table; /* without its rows */
    int32_t bins, destinations;
    int64_t bin_rows; /* how far apart the bins lie in the received array */
    int32_t *counts;  /* [ranks, ranks + experts]: each rank's tokens for each rank, then expert */
    int32_t *expert_counts;
    bool by_expert;
};

static inline int32_t *comm_route_count_at(const primuscomm_route *route, int64_t source,
                                           int32_t destination)
{
    int32_t ranks = route->routing.ranks;
    return &route->counts[source * (ranks + route->routing.experts) +
                          (route->by_expert ? ranks : 0) + destination];
}

static inline int64_t comm_route_count(const primuscomm_route *route, int64_t source,
                                       int32_t destination)
{
    return *comm_route_count_at(route, source, destination);
}

/* The rows that the ranks below `source` send to a destination. */
int64_t comm_route_rows_before(const primuscomm_route *route, int32_t source, int32_t destination);

/* Leaves all counts at 0. The caller frees the route, after a failure too. */
primuscomm_status comm_route_create(primuscomm_group *group, const primuscomm_routing *routing,
                                    const primuscomm_layout *layout, int32_t max_tokens,
                                    primuscomm_route **route);
/* Where this rank's tokens_per_rank go, followed by its tokens_per_expert. */
int32_t *comm_route_own_counts(const primuscomm_route *route);
/* All ranks call it, after each has filled in its own counts. */
primuscomm_status comm_route_exchange_counts(primuscomm_route *route);

/* Dispatch and combine for arrays in host memory. */
primuscomm_status comm_route_dispatch(const primuscomm_route *route, const void *tokens,
                                      size_t row_bytes, void *received);
primuscomm_status comm_route_combine(const primuscomm_route *route, const void *received,
                                     const primuscomm_row_sum *sum, void *tokens);
