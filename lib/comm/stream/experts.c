/* Turns dispatch and combine into arguments of their kernels. */
#include "enqueue.h"
#include "mesh.h"

static primuscomm_status route_of(const primuscomm_ep_handle *handle, token_route *route)
{
    const primuscomm_routing *routing = &handle->routing;
    *route = (token_route){handle->layout.rank_slots,
                           NULL,
                           routing->tokens,
                           routing->ranks,
                           1,
                           handle->rows,
                           handle->ranges,
                           handle->sources,
                           handle->most_tokens};
    if (handle->max_tokens) {
        REQUIRE(routing->experts <= MOST_DESTINATIONS && routing->topk <= MOST_PICKS &&
                    (int64_t)routing->experts * handle->max_tokens <= INT32_MAX,
                "with max_tokens, a GPU takes up to %d experts, top-%d and 2^31 rows",
                MOST_DESTINATIONS, MOST_PICKS);
        /* The kernels tell the two modes apart by this array, which may be NULL if it is empty. */
        route->destinations = routing->topk_idx ?: handle->ranges;
        route->slots = handle->layout.expert_slots;
        route->fanout = routing->topk;
        route->bins = routing->experts / routing->ranks;
        route->bin_rows = routing->ranks * handle->max_tokens;
    }
    REQUIRE(route->fanout <= MOST_PICKS, "a GPU dispatches to up to %d ranks", MOST_PICKS);
    REQUIRE(route->sources || !route->bin_rows, "on a GPU, the handle needs its sources");
    return PRIMUSCOMM_OK;
}

/* How a call's tokens are cut up. */
typedef struct {
    comm_mesh_kind kind;
    size_t head_bytes, token_bytes; /* of a message, at most */
    int32_t largest_tile;
    int32_t max_tokens;
    uint32_t signature;

    int32_t tile;
    bool is_one_round; /* so that it can send without receiving */
} tiling;

static bool try_shape(tiling *self, comm_mesh_shape shape)
{
    size_t room = (shape.slot_bytes - self->head_bytes) / MAX(self->token_bytes, 1);
    self->tile = (int32_t)MIN(room, (size_t)self->largest_tile);
    self->is_one_round =
        self->max_tokens && (int64_t)self->tile * shape.channels >= self->max_tokens;
    return self->is_one_round;
}

static primuscomm_status choose_mesh(const comm_gpu_call *call, tiling *self, mesh_view *view)
{
    size_t least = self->head_bytes + self->token_bytes;
    REQUIRE(least <= LARGEST_SLOT, "a token's %zu bytes are too many", self->token_bytes);
    comm_mesh_shape shape = comm_mesh_shape_for(call->state, self->kind, least);
    size_t share = (self->max_tokens + (size_t)shape.channels - 1) / shape.channels;
    size_t whole = MIN(self->head_bytes + share * self->token_bytes, LARGEST_SLOT);
    comm_mesh_shape roomy = comm_mesh_shape_for(call->state, self->kind, MAX(whole, least));
    if (try_shape(self, roomy))
        shape = roomy;
    try_shape(self, shape);
    comm_mesh *mesh;
    TRY(comm_mesh_get(call, shape, NULL, &mesh));
    *view = comm_mesh_view(mesh, self->max_tokens ?: MOST_CHANNELS, self->signature);
    return PRIMUSCOMM_OK;
}

static primuscomm_status launch(const comm_gpu_call *call, comm_mesh_kind kind, int32_t phases)
{
    comm_deferred *held = &call->state->deferred[kind];
    *(kind == MESH_DISPATCH ? &held->dispatch.phases : &held->combine.phases) = phases;
    return comm_enqueue(call,
                        kind == MESH_DISPATCH ? KERNEL_primuscomm_run_dispatch
                                              : KERNEL_primuscomm_run_combine,
                        &held->mesh);
}

static primuscomm_status complete(const comm_gpu_call *call, comm_mesh_kind kind)
{
    comm_deferred *held = &call->state->deferred[kind];
    if (!held->ticket)
        return PRIMUSCOMM_OK;
    REQUIRE(held->capture == call->capture,
            "a call that has only sent must be completed within the same capture, or outside any");
    held->ticket = 0;
    return launch(call, kind, PHASE_RECEIVE);
}

/* Launches the kernel with the arguments that are stored in `deferred` for its kind. */
static primuscomm_status start(const comm_gpu_call *call, const tiling *cut, uint64_t *ticket)
{
    if (!ticket || !cut->is_one_round)
        return launch(call, cut->kind, PHASE_SEND | PHASE_RECEIVE);
    comm_deferred *held = &call->state->deferred[cut->kind];
    *ticket = held->ticket = ++call->state->tickets;
    held->capture = call->capture;
    return launch(call, cut->kind, PHASE_SEND);
}

primuscomm_status comm_enqueue_deferred(const comm_gpu_call *call, uint64_t ticket)
{
    for (comm_mesh_kind kind = MESH_DISPATCH; kind <= MESH_COMBINE; kind++)
        if (call->state->deferred[kind].ticket == ticket)
            TRY(complete(call, kind));
    /* Another call may have completed it, on another stream. */
    return comm_gpu_call_follow(call);
}

static uint64_t mode_of(const primuscomm_ep_handle *handle)
{
    return handle->max_tokens
               ? comm_signature('m', handle->max_tokens,
                                (uint64_t)handle->routing.experts << 32 | handle->routing.topk)
               : 0;
}

static void add_array(dispatch_arguments *args, tiling *cut, const void *from, void *to,
                      size_t row_bytes)
{
    args->arrays[args->array_count++] =
        (dispatched_array){from, to, (int32_t)row_bytes, (int32_t)cut->token_bytes};
    cut->token_bytes += ROUND_UP(row_bytes, 16);
    cut->signature = comm_signature('D', cut->signature, row_bytes);
}

primuscomm_status comm_enqueue_dispatch(const comm_gpu_call *call,
                                        const primuscomm_ep_handle *handle,
                                        const primuscomm_ep_payload *payload, uint64_t *ticket)
{
    dispatch_arguments args = {.counts = handle->max_tokens ? handle->layout.tokens_per_expert
                                                            : handle->layout.tokens_per_rank,
                               .totals = handle->totals,
                               .casts = payload->cast != NULL,
                               .spans_hosts = call->state->domains.count > 1};
    TRY(route_of(handle, &args.route));
    size_t words = 1 + (size_t)args.route.fanout * (handle->max_tokens ? 2 : 1);
    size_t counts = (size_t)args.route.bins * handle->routing.ranks;
    tiling cut = {
        MESH_DISPATCH,
        ROUND_UP(sizeof(tile_head) + 4 * counts, 128),
        ROUND_UP(4 * words, 16),
        MOST_PICKS,
        handle->max_tokens,
        comm_signature('D', mode_of(handle), payload->cast ? 1 + payload->cast->format : 0)};
    if (payload->cast) {
        args.fp8 = *payload->cast;
        add_array(&args, &cut, payload->arrays[0].tokens, payload->arrays[0].received,
                  args.fp8.hidden);
        add_array(&args, &cut, NULL, payload->received_scales, comm_scale_bytes(payload->cast));
    }
    for (size_t i = args.casts; i < COUNT(payload->arrays); i++)
        if (payload->arrays[i].row_bytes)
            add_array(&args, &cut, payload->arrays[i].tokens, payload->arrays[i].received,
                      payload->arrays[i].row_bytes);
    TRY(choose_mesh(call, &cut, &args.mesh));
    args.head_bytes = (int32_t)cut.head_bytes;
    args.record_bytes = (int32_t)cut.token_bytes;
    args.tile = cut.tile;
    TRY(complete(call, MESH_DISPATCH));
    call->state->deferred[MESH_DISPATCH].dispatch = args;
    return start(call, &cut, ticket);
}

primuscomm_status comm_enqueue_combine(const comm_gpu_call *call,
                                       const primuscomm_ep_handle *handle, const void *received,
                                       const primuscomm_row_sum *sum, void *tokens,
                                       uint64_t *ticket)
{
    size_t row_bytes = sum->hidden * primuscomm_type_size(sum->type);
    uintptr_t bits =
        (uintptr_t)tokens | (uintptr_t)sum->biases[0] | (uintptr_t)sum->biases[1] | row_bytes;
    combine_arguments args = {
        .sum = *sum, received, tokens, .row_bytes = (int32_t)row_bytes, .aligned = bits % 16 == 0};
    TRY(route_of(handle, &args.route));
    /* One rank may have all of a token's experts. */
    int32_t copies = handle->max_tokens ? args.route.fanout : 1;
    tiling cut = {
        MESH_COMBINE,       ROUND_UP(4 * (size_t)args.route.bins, 128),
        copies * row_bytes, MOST_PICKS / MAX(args.route.fanout, 1),
        handle->max_tokens, comm_signature('C', mode_of(handle), row_bytes << 8 | sum->type)};
    TRY(choose_mesh(call, &cut, &args.mesh));
    args.head_bytes = (int32_t)cut.head_bytes;
    args.tile = cut.tile;
    args.most_rows = cut.tile * copies;
    /* A dispatch that has only sent has not filled its handle yet. */
    if (call->state->deferred[MESH_DISPATCH].dispatch.route.ranges == handle->ranges)
        TRY(complete(call, MESH_DISPATCH));
    TRY(complete(call, MESH_COMBINE));
    call->state->deferred[MESH_COMBINE].combine = args;
    return start(call, &cut, ticket);
}
