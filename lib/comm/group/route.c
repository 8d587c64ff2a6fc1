#include "route.h"

static primuscomm_status check_capacity(const primuscomm_route *route)
{
    for (int32_t expert = 0; route->by_expert && expert < route->destinations; expert++)
        REQUIRE(comm_route_rows_before(route, route->routing.ranks, expert) <= route->bin_rows,
                "expert %d gets more than its %jd rows, since tokens name it more than once",
                expert, (intmax_t)route->bin_rows);
    return PRIMUSCOMM_OK;
}

int32_t *comm_route_own_counts(const primuscomm_route *route)
{
    return route->counts +
           route->group->rank * ((size_t)route->routing.ranks + route->routing.experts);
}

primuscomm_status comm_route_exchange_counts(primuscomm_route *route)
{
    int32_t ranks = route->routing.ranks, experts = route->routing.experts, local = experts / ranks;
    size_t width = (size_t)ranks + experts;
    comm_call call = comm_call_of(route->group, 'e', experts, route->bin_rows);
    TRY(comm_allgather(&call, comm_route_own_counts(route), (char *)route->counts,
                       width * sizeof *route->counts));
    for (int32_t i = 0; i < experts; i++)
        route->expert_counts[i] = route->counts[i % ranks * width + ranks +
                                                (size_t)route->group->rank * local + i / ranks];
    return check_capacity(route);
}

primuscomm_status comm_route_create(primuscomm_group *group, const primuscomm_routing *routing,
                                    const primuscomm_layout *layout, int32_t max_tokens,
                                    primuscomm_route **route)
{
    ALLOCATE(*route, 1);
    bool by_expert = max_tokens > 0;
    int32_t bins = by_expert ? routing->experts / group->size : 1;
    **route = (primuscomm_route){group,
                                 .routing = *routing,
                                 {layout->rank_slots, .tokens = routing->tokens, group->size},
                                 bins,
                                 bins * group->size,
                                 (int64_t)max_tokens * group->size,
                                 .by_expert = by_expert};
    if (by_expert)
        (*route)->table = (primuscomm_row_table){layout->expert_slots, routing->topk_idx,
                                                 .tokens = routing->tokens, routing->topk};
    ALLOCATE((*route)->counts, group->size * ((size_t)group->size + routing->experts));
    ALLOCATE((*route)->expert_counts, routing->experts);
    return PRIMUSCOMM_OK;
}

void primuscomm_ep_route_free(primuscomm_route *route)
{
    if (!route)
        return;
    free(route->counts);
    free(route->expert_counts);
    free(route);
}

int64_t comm_route_rows_before(const primuscomm_route *route, int32_t source, int32_t destination)
{
    int64_t rows = 0;
    while (source--)
        rows += comm_route_count(route, source, destination);
    return rows;
}

int64_t primuscomm_ep_received(const primuscomm_route *route, int32_t rank)
{
    int64_t rows = 0;
    for (int32_t source = 0; source < route->routing.ranks; source++)
        for (int32_t bin = 0; bin < route->bins && (rank < 0 || rank == source); bin++)
            rows += comm_route_count(route, source, route->group->rank * route->bins + bin);
    return rows;
}

const int32_t *primuscomm_ep_expert_counts(const primuscomm_route *route)
{
    return route->expert_counts;
}
