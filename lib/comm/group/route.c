#include "route.h"

static primuscomm_status check_capacity(const primuscomm_route *route)
{
    for (int32_t expert = 0; route->by_expert && expert < route->destinations; expert++)
        REQUIRE(comm_route_rows_before(route, route->routing.ranks, expert) <= route->bin_rows,
                "expert %d gets more than its %jd rows, since tokens name it more than once",
                expert, (intmax_t)route->bin_rows);
    return PRIMUSCOMM_OK;
}

static primuscomm_status trade_counts(primuscomm_route *route, const primuscomm_layout *layout,
                                      const comm_call *on_device, comm_call *on_host)
{
    int32_t ranks = route->routing.ranks, experts = route->routing.experts, local = experts / ranks;
    size_t width = (size_t)ranks + experts;
    ALLOCATE(route->counts, ranks * width);
    ALLOCATE(route->expert_counts, experts);
    int32_t *own = route->counts + route->group->rank * width;
    TRY(comm_copy(on_device, own, layout->tokens_per_rank, ranks * sizeof *own));
    TRY(comm_copy(on_device, own + ranks, layout->tokens_per_expert, experts * sizeof *own));
    TRY(comm_finish(on_device));
    TRY(comm_allgather(on_host, own, (char *)route->counts, width * sizeof *own));
    for (int32_t i = 0; i < experts; i++)
        route->expert_counts[i] = route->counts[i % ranks * width + ranks +
                                                (size_t)route->group->rank * local + i / ranks];
    return check_capacity(route);
}

static primuscomm_status plan(primuscomm_group *group, const primuscomm_routing *routing,
                              const primuscomm_layout *layout, int32_t max_tokens,
                              const primuscomm_queue *queue, primuscomm_route **result)
{
    REQUIRE(routing && layout && layout->tokens_per_rank && layout->tokens_per_expert,
            "the routing or the layout is NULL");
    REQUIRE(routing->ranks == group->size && routing->experts > 0 &&
                routing->experts % group->size == 0,
            "the routing is for %d experts on %d ranks, and the group has %d", routing->experts,
            routing->ranks, group->size);
    REQUIRE(max_tokens == 0 || routing->tokens <= max_tokens,
            "%d tokens are more than the most, %d", routing->tokens, max_tokens);
    ALLOCATE(*result, 1);
    bool by_expert = max_tokens > 0;
    comm_call on_device = comm_call_of(group, queue, 0, 0, 0);
    comm_call on_host = comm_call_of(group, NULL, 'e', routing->experts, max_tokens);
    int32_t bins = by_expert ? routing->experts / group->size : 1;
    **result = (primuscomm_route){group,
                                  on_device.gpu,
                                  *routing,
                                  {layout->rank_slots, .tokens = routing->tokens, group->size},
                                  bins,
                                  bins * group->size,
                                  (int64_t)max_tokens * group->size,
                                  .by_expert = by_expert};
    if (by_expert)
        (*result)->table = (primuscomm_row_table){layout->expert_slots, routing->topk_idx,
                                                  .tokens = routing->tokens, routing->topk};
    return trade_counts(*result, layout, &on_device, &on_host);
}

primuscomm_status primuscomm_ep_route(primuscomm_group *group, const primuscomm_routing *routing,
                                      const primuscomm_layout *layout, int32_t max_tokens,
                                      const primuscomm_queue *queue, primuscomm_route **route)
{
    REQUIRE(route, "the place for the route is NULL");
    *route = NULL;
    primuscomm_status status =
        GROUP_CALL(group, "the routing", plan(group, routing, layout, max_tokens, queue, route));
    if (status != PRIMUSCOMM_OK) {
        primuscomm_ep_route_free(*route);
        *route = NULL;
    }
    return status;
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
