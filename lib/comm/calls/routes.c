/*
 * Dispatch and combine with a route, whose counts are on the host. A route may outlive its group
 * and its GPU, so it has no memory there: each call makes a handle in the group's scratch.
 */
#include "../src/reference.h"
#include "../stream/enqueue.h"
#include "../stream/windows.h"
#include "experts.h"
#include "wait.h"

static primuscomm_status make_route(primuscomm_group *group, const primuscomm_routing *routing,
                                    const primuscomm_layout *layout, int32_t max_tokens,
                                    const primuscomm_queue *queue, primuscomm_route **route)
{
    TRY(comm_check_routing(group, routing, layout, max_tokens));
    TRY(comm_route_create(group, routing, layout, max_tokens, route));
    primuscomm_device device = {comm_gpu_of(queue)};
    primuscomm_stream stream = queue ? queue->stream : NULL;
    int32_t *own = comm_route_own_counts(*route);
    (*route)->gpu = device.gpu;
    REQUIRE(!primuscomm_is_capturing(&device, stream), "a route cannot be captured; use a handle");
    TRY(primuscomm_copy(&device, own, layout->tokens_per_rank, group->size * sizeof *own, stream));
    TRY(primuscomm_copy(&device, own + group->size, layout->tokens_per_expert,
                        routing->experts * sizeof *own, stream));
    TRY(primuscomm_synchronize(&device, stream));
    return comm_route_exchange_counts(*route);
}

primuscomm_status primuscomm_ep_route(primuscomm_group *group, const primuscomm_routing *routing,
                                      const primuscomm_layout *layout, int32_t max_tokens,
                                      const primuscomm_queue *queue, primuscomm_route **route)
{
    REQUIRE(route, "the place for the route is NULL");
    *route = NULL;
    primuscomm_status status = GROUP_CALL(
        group, "the routing", make_route(group, routing, layout, max_tokens, queue, route));
    if (status != PRIMUSCOMM_OK) {
        primuscomm_ep_route_free(*route);
        *route = NULL;
    }
    return status;
}

static primuscomm_status make_handle(const primuscomm_route *route, const comm_gpu_call *call,
                                     primuscomm_ep_handle *handle)
{
    const primuscomm_routing *routing = &route->routing;
    int64_t received = primuscomm_ep_received(route, -1);
    REQUIRE(received <= INT32_MAX, "%jd rows are more than 32 bits can number", (intmax_t)received);
    size_t counts = (size_t)routing->ranks + routing->experts;
    size_t rows = route->by_expert ? route->bins * route->bin_rows : received;
    size_t bytes =
        route->destinations * sizeof(int64_t) + (counts + route->bins + 1 + rows) * sizeof(int32_t);
    comm_buffer *scratch = &call->state->scratch;
    if (bytes > scratch->bytes) {
        TRY(comm_state_alloc(call->state, MEMORY_PRIVATE, 2 * bytes, &scratch->data));
        scratch->bytes = 2 * bytes;
    }
    int32_t *words = (int32_t *)((int64_t *)scratch->data + route->destinations);
    int32_t *slots = (int32_t *)route->table.slots;
    *handle = (primuscomm_ep_handle){
        *routing,
        {words, words + routing->ranks, .rank_slots = slots, .expert_slots = slots},
        (int32_t)(route->bin_rows / routing->ranks),
        (int32_t)received,
        .ranges = scratch->data,
        .sources = words + counts + route->bins + 1,
        .totals = words + counts + 1,
        .most_tokens = words + counts};
    return comm_gpu_copy(call->state->gpu, words, comm_route_own_counts(route),
                         counts * sizeof *words, call->stream);
}

static primuscomm_status dispatch_on_gpu(const primuscomm_route *route,
                                         const primuscomm_ep_payload *payload,
                                         const primuscomm_queue *queue, comm_gpu_call *call,
                                         primuscomm_ep_handle *handle)
{
    TRY(comm_gpu_call_begin(route->group, queue, call));
    TRY(make_handle(route, call, handle));
    return comm_enqueue_dispatch(call, handle, payload, NULL);
}

static primuscomm_status dispatch(const primuscomm_route *route,
                                  const primuscomm_ep_payload *payload,
                                  const primuscomm_queue *queue)
{
    REQUIRE(comm_gpu_of(queue) == route->gpu, "the route was made for another device");
    for (size_t i = 0; i < COUNT(payload->arrays); i++) {
        const __typeof__(*payload->arrays) *one = &payload->arrays[i];
        TRY(comm_check_rows(route->routing.tokens, primuscomm_ep_received(route, -1),
                            one->row_bytes, one->tokens, one->received));
        if (!route->gpu && one->row_bytes)
            TRY(comm_route_dispatch(route, one->tokens, one->row_bytes, one->received));
    }
    return route->gpu ? dispatch_on_gpu(route, payload, queue, &(comm_gpu_call){0},
                                        &(primuscomm_ep_handle){0})
                      : PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_ep_dispatch(const primuscomm_route *route, const void *tokens,
                                         size_t row_bytes, void *received,
                                         const primuscomm_queue *queue)
{
    REQUIRE(route, "the route is NULL");
    primuscomm_ep_payload payload = {{{tokens, received, row_bytes}}};
    return AND_WAIT(route->group, queue,
                    GROUP_CALL(route->group, "a dispatch", dispatch(route, &payload, queue)));
}

static primuscomm_status dispatch_topk(const primuscomm_route *route, const float *weights,
                                       int64_t *experts, float *received_weights,
                                       const primuscomm_queue *queue)
{
    const primuscomm_routing *routing = &route->routing;
    REQUIRE(!route->by_expert, "rows that go to one expert each need no topk_idx");
    /* A rank with nothing to send or receive may pass NULL, so all say whether they have weights.
     */
    uint8_t weighted = weights || received_weights;
    comm_call call = comm_call_of(route->group, 'k', 0, 0);
    TRY(comm_reduce_ranks(&call, &weighted, &weighted, 1,
                          (comm_reduction){PRIMUSCOMM_UINT8, PRIMUSCOMM_MAX}, TO_ALL));
    primuscomm_ep_payload payload = {
        {{routing->topk_idx, experts, routing->topk * sizeof *experts},
         {weights, received_weights, weighted ? routing->topk * sizeof *weights : 0}}};
    TRY(dispatch(route, &payload, queue));
    int32_t local = routing->experts / routing->ranks;
    int64_t count = primuscomm_ep_received(route, -1) * routing->topk;
    localize_arguments args = {experts, received_weights,
                               count,   route->group->rank * local,
                               local,   comm_gpu_blocks(count, BLOCK_THREADS)};
    if (!route->gpu || !count)
        return comm_reference_localize(&args), PRIMUSCOMM_OK;
    return comm_gpu_launch(comm_gpu_of(queue), KERNEL_primuscomm_localize, args.blocks, &args,
                           queue->stream);
}

primuscomm_status primuscomm_ep_dispatch_topk(const primuscomm_route *route, const float *weights,
                                              int64_t *received_idx, float *received_weights,
                                              const primuscomm_queue *queue)
{
    REQUIRE(route, "the route is NULL");
    return AND_WAIT(
        route->group, queue,
        GROUP_CALL(route->group, "a dispatch",
                   dispatch_topk(route, weights, received_idx, received_weights, queue)));
}

static primuscomm_status combine(const primuscomm_route *route, const void *received,
                                 const primuscomm_row_sum *sum, void *tokens,
                                 const primuscomm_queue *queue)
{
    REQUIRE(comm_gpu_of(queue) == route->gpu, "the route was made for another device");
    TRY(comm_check_sum(route->routing.tokens, primuscomm_ep_received(route, -1), sum, tokens,
                       received));
    if (!route->gpu)
        return comm_route_combine(route, received, sum, tokens);
    comm_gpu_call call;
    primuscomm_ep_handle handle;
    /* A dispatch of no arrays fills the handle. */
    TRY(dispatch_on_gpu(route, &(primuscomm_ep_payload){0}, queue, &call, &handle));
    return comm_enqueue_combine(&call, &handle, received, sum, tokens, NULL);
}

primuscomm_status primuscomm_ep_combine(const primuscomm_route *route, const void *received,
                                        const primuscomm_row_sum *sum, void *tokens,
                                        const primuscomm_queue *queue)
{
    REQUIRE(route, "the route is NULL");
    return AND_WAIT(
        route->group, queue,
        GROUP_CALL(route->group, "a combine", combine(route, received, sum, tokens, queue)));
}
