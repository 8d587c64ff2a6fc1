/* Dispatch and combine, captured once and replayed with other routes each time. */
#include "ranks.h"

void layer_create(tester *self, layer *shape)
{
    size_t tokens = shape->tokens, choices = tokens * shape->topk, ranks = self->size;
    size_t rows = shape->rows, hidden = shape->hidden, word = sizeof(int32_t);
    const size_t layout[] = {ranks,          shape->experts, tokens * ranks, tokens * ranks,
                             tokens * ranks, choices,        choices};
    for (size_t i = 0; i < COUNT(layout); i++)
        shape->layout[i] = mirrored_create(self, layout[i] * word);
    shape->topk_idx = mirrored_create(self, choices * sizeof(int64_t));
    shape->weights = mirrored_create(self, choices * sizeof(float));
    shape->x = mirrored_create(self, 2 * tokens * hidden);
    shape->combined = mirrored_create(self, 2 * tokens * hidden);
    shape->ranges = mirrored_create(self, shape->experts * sizeof(int64_t));
    shape->sources = mirrored_create(self, rows * word);
    shape->totals = mirrored_create(self, shape->experts * word);
    shape->most_tokens = mirrored_create(self, word);
    shape->received = mirrored_create(self, rows * hidden * (shape->casts ? 1 : 2));
    shape->scales =
        mirrored_create(self, shape->casts * rows * ROUND_UP(hidden, 128) / 128 * sizeof(float));
    shape->expert_output =
        shape->casts ? mirrored_create(self, 2 * rows * hidden) : shape->received;
}

/* A token's experts differ. Now and then a choice is none, or all tokens crowd one rank. */
void layer_route(tester *self, const layer *one)
{
    int64_t *chosen = one->topk_idx.host;
    bool is_crowded = one->hidden < 1024 && !draw(self, 8);
    for (int32_t at = 0; at < one->tokens * one->topk; at++) {
        int32_t k = at % one->topk;
        bool is_taken;
        do {
            chosen[at] = is_crowded ? k : (int64_t)draw(self, one->experts + 1) - 1;
            is_taken = false;
            for (int32_t earlier = at - k; earlier < at; earlier++)
                is_taken |= chosen[earlier] == chosen[at];
        } while (is_taken);
        ((float *)one->weights.host)[at] = (float)draw(self, 1000) / 333;
    }
    mirrored_upload(self, one->topk_idx);
    mirrored_upload(self, one->weights);
}

static primuscomm_ep_handle handle_of(const tester *self, const layer *one,
                                      const primuscomm_queue *queue)
{
    void *layout[COUNT(one->layout)];
    for (size_t i = 0; i < COUNT(layout); i++)
        layout[i] = side_of(one->layout[i], queue);
    return (primuscomm_ep_handle){
        {side_of(one->topk_idx, queue), one->tokens, one->topk, one->experts, self->size},
        {layout[0], layout[1], layout[2], layout[3], layout[4], layout[5], layout[6]},
        one->max_tokens,
        one->rows,
        side_of(one->ranges, queue),
        side_of(one->sources, queue),
        side_of(one->totals, queue),
        side_of(one->most_tokens, queue)};
}

void layer_lay_out(const tester *self, const layer *one, const primuscomm_queue *queue)
{
    primuscomm_ep_handle handle = handle_of(self, one, queue);
    CHECK(self, primuscomm_ep_layout(queue ? queue->device : self->cpu, &handle.routing,
                                     &handle.layout, self->queue.stream));
}

void layer_dispatch(const tester *self, const layer *one, const primuscomm_queue *queue)
{
    primuscomm_ep_handle handle = handle_of(self, one, queue);
    primuscomm_fp8_shape cast = {one->tokens, one->hidden, PRIMUSCOMM_E4M3FN};
    primuscomm_ep_payload payload = {
        {{side_of(one->x, queue), side_of(one->received, queue), 2 * (size_t)one->hidden}},
        one->casts ? &cast : NULL,
        side_of(one->scales, queue)};
    uint64_t ticket = 0;
    CHECK(self, primuscomm_ep_enqueue_dispatch(self->group, &handle, &payload, queue,
                                               one->defers ? &ticket : NULL));
    if (one->defers && queue && !ticket)
        fail(self, "the dispatch was not split");
    CHECK(self, primuscomm_ep_complete(self->group, ticket, queue));
}

void layer_combine(const tester *self, const layer *one, const primuscomm_queue *queue)
{
    primuscomm_ep_handle handle = handle_of(self, one, queue);
    primuscomm_row_sum sum = {PRIMUSCOMM_BFLOAT16,
                              one->hidden,
                              one->max_tokens ? side_of(one->weights, queue) : NULL,
                              {one->max_tokens ? NULL : side_of(one->x, queue)}};
    uint64_t ticket = 0;
    CHECK(self, primuscomm_ep_enqueue_combine(
                    self->group, &handle, side_of(one->expert_output, queue), &sum,
                    side_of(one->combined, queue), queue, one->defers ? &ticket : NULL));
    CHECK(self, primuscomm_ep_complete(self->group, ticket, queue));
}

static void run_layer(const tester *self, const layer *one, const primuscomm_queue *queue)
{
    layer_lay_out(self, one, queue);
    layer_dispatch(self, one, queue);
    layer_combine(self, one, queue);
}

static void run_round(tester *self, const layer *one, void *graph)
{
    layer_route(self, one);
    mirrored_shuffle(self, one->x);
    if (one->casts)
        mirrored_shuffle(self, one->expert_output);
    run_layer(self, one, NULL);
    usleep(draw(self, 50) ? 0 : 5000);
    if (graph)
        CHECK(self, graph_launch(&self->queue, graph));
    else
        run_layer(self, one, &self->queue);
    mirrored_compare(self, one->received, "the received rows");
    mirrored_compare(self, one->scales, "the scales");
    mirrored_compare(self, one->ranges, "the ranges");
    mirrored_compare(self, one->sources, "the sources");
    mirrored_compare(self, one->totals, "the totals");
    mirrored_compare(self, one->combined, "the combined tokens");
}

void check_experts(tester *self)
{
    int32_t ranks = self->size, experts = 2 * ranks, few = 5 - self->rank % 3;
    /* The third takes several rounds on each channel, and the last makes the windows grow. */
    layer layers[] = {
        {few, 256, 2, experts, 5, 5 * experts, .casts = true},
        {self->rank == 1 ? 0 : few, 203, 2, experts, 5, 5 * experts, .casts = true, .defers = true},
        {self->rank ? 9 : 70, 33000, 2, experts, 0, 70 + 9 * ranks},
        {2, 70000, 2, experts, 2, 2 * experts, .defers = true},
    };
    void *graphs[COUNT(layers)];
    for (size_t i = 0; i < COUNT(layers); i++) {
        layer_create(self, &layers[i]);
        run_round(self, &layers[i], NULL);
        CHECK(self, graph_begin(&self->queue));
        run_layer(self, &layers[i], &self->queue);
        CHECK(self, graph_end(&self->queue, &graphs[i]));
    }
    for (size_t i = 0; i < COUNT(layers); i++) {
        for (int32_t round = 0; round < MIN(self->replays, i == 0   ? INT32_MAX
                                                           : i == 1 ? 50
                                                                    : 1);
             round++)
            run_round(self, &layers[i], graphs[i]);
        graph_destroy(&self->queue, graphs[i]);
    }
}
