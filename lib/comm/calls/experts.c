/* Dispatch and combine with a handle. On the CPU, each call builds a route from the handle. */
#include "experts.h"

#include "../stream/enqueue.h"

primuscomm_status comm_check_routing(const primuscomm_group *group,
                                     const primuscomm_routing *routing,
                                     const primuscomm_layout *layout, int32_t max_tokens)
{
    REQUIRE(routing && layout && layout->tokens_per_rank && layout->tokens_per_expert,
            "the routing or the layout is NULL");
    REQUIRE(routing->ranks == group->size && routing->experts > 0 &&
                routing->experts % group->size == 0,
            "the routing is for %d experts on %d ranks, and the group has %d", routing->experts,
            routing->ranks, group->size);
    REQUIRE(routing->tokens >= 0 && routing->topk >= 0,
            "tokens (%d) and topk (%d) must not be negative", routing->tokens, routing->topk);
    REQUIRE(max_tokens == 0 || routing->tokens <= max_tokens,
            "%d tokens are more than the most, %d", routing->tokens, max_tokens);
    REQUIRE(!routing->tokens ||
                (max_tokens ? !routing->topk || (layout->expert_slots && routing->topk_idx)
                            : !!layout->rank_slots),
            "topk_idx or the layout's slots are NULL");
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_check_rows(int32_t tokens, int64_t rows, size_t row_bytes,
                                  const void *token_array, const void *received)
{
    REQUIRE(row_bytes <= INT32_MAX, "a row of %zu bytes is too long", row_bytes);
    REQUIRE(token_array || !row_bytes || !tokens, "the tokens are NULL");
    REQUIRE(received || !row_bytes || !rows, "the received rows are NULL");
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_check_sum(int32_t tokens, int64_t rows, const primuscomm_row_sum *sum,
                                 const void *token_array, const void *received)
{
    REQUIRE(sum, "the sum is NULL");
    REQUIRE(sum->type == PRIMUSCOMM_BFLOAT16 || sum->type == PRIMUSCOMM_FLOAT32,
            "rows are summed as bf16 or fp32");
    return comm_check_rows(tokens, rows, sum->hidden * primuscomm_type_size(sum->type), token_array,
                           received);
}

static int64_t rows_of(const primuscomm_ep_handle *handle)
{
    return handle->max_tokens ? (int64_t)handle->routing.experts * handle->max_tokens
                              : handle->rows;
}

static primuscomm_status check_handle(const primuscomm_group *group,
                                      const primuscomm_ep_handle *handle)
{
    REQUIRE(handle && handle->ranges && handle->totals && handle->most_tokens,
            "the handle, or its ranges, totals or most_tokens is NULL");
    REQUIRE(handle->rows >= 0, "the handle has %d rows", handle->rows);
    return comm_check_routing(group, &handle->routing, &handle->layout, handle->max_tokens);
}

static primuscomm_status check_payload(const primuscomm_ep_handle *handle,
                                       const primuscomm_ep_payload *payload)
{
    REQUIRE(payload, "the payload is NULL");
    for (size_t i = 0; i < COUNT(payload->arrays); i++)
        TRY(comm_check_rows(handle->routing.tokens, rows_of(handle), payload->arrays[i].row_bytes,
                            payload->arrays[i].tokens, payload->arrays[i].received));
    const primuscomm_fp8_shape *cast = payload->cast;
    if (!cast)
        return PRIMUSCOMM_OK;
    REQUIRE((unsigned)cast->format <= PRIMUSCOMM_E4M3FNUZ, "unknown FP8 format %d",
            (int)cast->format);
    REQUIRE(cast->tokens == handle->routing.tokens &&
                cast->hidden * sizeof(primuscomm_bf16) == payload->arrays[0].row_bytes,
            "the cast is for %d tokens of %d channels, which the first array does not have",
            cast->tokens, cast->hidden);
    return comm_check_rows(0, rows_of(handle), comm_scale_bytes(cast), NULL,
                           payload->received_scales);
}

static void free_route(primuscomm_route **route)
{
    primuscomm_ep_route_free(*route);
}

#define AUTO_ROUTE __attribute__((cleanup(free_route)))

static primuscomm_status open_route(primuscomm_group *group, const primuscomm_ep_handle *handle,
                                    primuscomm_route **route)
{
    TRY(comm_route_create(group, &handle->routing, &handle->layout, handle->max_tokens, route));
    int32_t *own = comm_route_own_counts(*route);
    memcpy(own, handle->layout.tokens_per_rank, group->size * sizeof *own);
    memcpy(own + group->size, handle->layout.tokens_per_expert,
           handle->routing.experts * sizeof *own);
    return PRIMUSCOMM_OK;
}

static primuscomm_status fill_handle(const primuscomm_route *route,
                                     const primuscomm_ep_handle *handle)
{
    int32_t ranks = route->group->size;
    for (int32_t bin = 0; bin < route->bins; bin++) {
        int64_t row = 0;
        for (int32_t source = 0; source < ranks; source++) {
            int64_t count = comm_route_count(route, source, route->group->rank * route->bins + bin);
            handle->ranges[bin * ranks + source] = row << 32 | count;
            row += count;
        }
        handle->totals[bin] = (int32_t)row;
    }
    REQUIRE(handle->max_tokens || *handle->totals <= handle->rows,
            "%d rows have come, and the handle has room for %d", *handle->totals, handle->rows);
    if (!handle->sources)
        return PRIMUSCOMM_OK;
    AUTO_FREE int32_t *numbers = NULL;
    ALLOCATE(numbers, handle->routing.tokens);
    for (int32_t token = 0; token < handle->routing.tokens; token++)
        numbers[token] = token;
    return comm_route_dispatch(route, numbers, sizeof *numbers, handle->sources);
}

static primuscomm_status cast_and_dispatch(const primuscomm_route *route,
                                           const primuscomm_ep_payload *payload)
{
    const primuscomm_fp8_shape *cast = payload->cast;
    AUTO_FREE uint8_t *values = malloc((size_t)cast->tokens * cast->hidden + 1);
    AUTO_FREE float *scales = malloc(cast->tokens * comm_scale_bytes(cast) + 1);
    if (!values || !scales)
        return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for the cast");
    TRY(primuscomm_ep_cast_fp8(&(primuscomm_device){0}, cast, payload->arrays[0].tokens, values,
                               scales, NULL));
    TRY(comm_route_dispatch(route, values, cast->hidden, payload->arrays[0].received));
    return comm_route_dispatch(route, scales, comm_scale_bytes(cast), payload->received_scales);
}

static primuscomm_status dispatch_on_cpu(primuscomm_group *group,
                                         const primuscomm_ep_handle *handle,
                                         const primuscomm_ep_payload *payload)
{
    AUTO_ROUTE primuscomm_route *route = NULL;
    TRY(open_route(group, handle, &route));
    TRY(comm_route_exchange_counts(route));
    TRY(fill_handle(route, handle));
    if (payload->cast)
        TRY(cast_and_dispatch(route, payload));
    for (size_t i = payload->cast != NULL; i < COUNT(payload->arrays); i++)
        if (payload->arrays[i].row_bytes)
            TRY(comm_route_dispatch(route, payload->arrays[i].tokens, payload->arrays[i].row_bytes,
                                    payload->arrays[i].received));
    return PRIMUSCOMM_OK;
}

static primuscomm_status dispatch(primuscomm_group *group, const primuscomm_ep_handle *handle,
                                  const primuscomm_ep_payload *payload,
                                  const primuscomm_queue *queue, uint64_t *ticket)
{
    TRY(check_handle(group, handle));
    TRY(check_payload(handle, payload));
    if (!comm_gpu_of(queue))
        return dispatch_on_cpu(group, handle, payload);
    comm_gpu_call call;
    TRY(comm_gpu_call_begin(group, queue, &call));
    return comm_enqueue_dispatch(&call, handle, payload, ticket);
}

primuscomm_status primuscomm_ep_enqueue_dispatch(primuscomm_group *group,
                                                 const primuscomm_ep_handle *handle,
                                                 const primuscomm_ep_payload *payload,
                                                 const primuscomm_queue *queue, uint64_t *ticket)
{
    if (ticket)
        *ticket = 0;
    return GROUP_CALL(group, "a dispatch", dispatch(group, handle, payload, queue, ticket));
}

/* A combine reads only the counts of what this rank has sent and received. */
static primuscomm_status combine_on_cpu(primuscomm_group *group, const primuscomm_ep_handle *handle,
                                        const void *received, const primuscomm_row_sum *sum,
                                        void *tokens)
{
    AUTO_ROUTE primuscomm_route *route = NULL;
    TRY(open_route(group, handle, &route));
    for (int32_t i = 0; i < route->destinations; i++)
        *comm_route_count_at(route, i % group->size, group->rank * route->bins + i / group->size) =
            (int32_t)handle->ranges[i];
    return comm_route_combine(route, received, sum, tokens);
}

static primuscomm_status combine(primuscomm_group *group, const primuscomm_ep_handle *handle,
                                 const void *received, const primuscomm_row_sum *sum, void *tokens,
                                 const primuscomm_queue *queue, uint64_t *ticket)
{
    TRY(check_handle(group, handle));
    TRY(comm_check_sum(handle->routing.tokens, rows_of(handle), sum, tokens, received));
    if (!comm_gpu_of(queue))
        return combine_on_cpu(group, handle, received, sum, tokens);
    comm_gpu_call call;
    TRY(comm_gpu_call_begin(group, queue, &call));
    return comm_enqueue_combine(&call, handle, received, sum, tokens, ticket);
}

primuscomm_status primuscomm_ep_enqueue_combine(primuscomm_group *group,
                                                const primuscomm_ep_handle *handle,
                                                const void *received, const primuscomm_row_sum *sum,
                                                void *tokens, const primuscomm_queue *queue,
                                                uint64_t *ticket)
{
    if (ticket)
        *ticket = 0;
    return GROUP_CALL(group, "a combine",
                      combine(group, handle, received, sum, tokens, queue, ticket));
}

static primuscomm_status complete(primuscomm_group *group, uint64_t ticket,
                                  const primuscomm_queue *queue)
{
    if (!ticket && !comm_gpu_of(queue))
        return PRIMUSCOMM_OK;
    comm_gpu_call call;
    TRY(comm_gpu_call_begin(group, queue, &call));
    return comm_enqueue_deferred(&call, ticket);
}

primuscomm_status primuscomm_ep_complete(primuscomm_group *group, uint64_t ticket,
                                         const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "the end of a dispatch or combine", complete(group, ticket, queue));
}
