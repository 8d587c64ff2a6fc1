/* Dispatch and combine between ranks. Every rank can work out what every other has sent. */
#include "../kernels/formats.h"
#include "ranks.h"

enum { TOPK = 3, LOCAL_EXPERTS = 2, MAX_TOKENS = 9 };

typedef struct {
    const member *self;
    int32_t hidden, tokens, max_tokens;
    primuscomm_route *route;
    primuscomm_bf16 *received;
    int64_t rows;
} moe;

/* Rank 1 has none. */
static int32_t tokens_of(int32_t rank)
{
    return rank == 1 ? 0 : MAX_TOKENS - rank % 3;
}

static int64_t choice(const moe *layer, int32_t rank, int32_t token, int32_t k)
{
    uint64_t bits = random_bits(rank, token);
    return (bits >> (8 + 2 * k)) % 4 == 0 || token == 2
               ? -1
               : (int64_t)((bits % 97 + k) % (LOCAL_EXPERTS * (uint64_t)layer->self->size));
}

static float element(int32_t rank, int32_t token, int32_t column)
{
    return (float)(random_bits(rank * 100 + token, column) % 15) - 7;
}

static bool goes_to(const moe *layer, int32_t rank, int32_t token, int64_t first, int64_t count)
{
    for (int32_t k = 0; k < TOPK; k++)
        if (choice(layer, rank, token, k) >= first && choice(layer, rank, token, k) < first + count)
            return true;
    return false;
}

static void dispatch(moe *layer)
{
    const member *self = layer->self;
    size_t tokens = layer->tokens = tokens_of(self->rank),
           row_bytes = layer->hidden * sizeof(primuscomm_bf16);
    int64_t *choices = zeros(tokens * TOPK * sizeof *choices);
    primuscomm_bf16 *x = zeros(tokens * row_bytes);
    for (int32_t i = 0; i < layer->tokens * TOPK; i++)
        choices[i] = choice(layer, self->rank, i / TOPK, i % TOPK);
    for (int32_t i = 0; i < layer->tokens * layer->hidden; i++)
        x[i] = bf16_from_float(element(self->rank, i / layer->hidden, i % layer->hidden));
    primuscomm_routing routing = {on_device(self, choices, tokens * TOPK * sizeof *choices),
                                  layer->tokens, TOPK, LOCAL_EXPERTS * self->size, self->size};
    void *arrays[7];
    for (size_t i = 0; i < COUNT(arrays); i++)
        arrays[i] = on_device(self, NULL, sizeof(int32_t) * MAX_TOKENS * (TOPK + self->size));
    primuscomm_layout layout = {arrays[0], arrays[1], arrays[2], arrays[3],
                                arrays[4], arrays[5], arrays[6]};
    EXPECT_OK(primuscomm_ep_layout(self->queue.device, &routing, &layout, NULL));
    EXPECT_OK(primuscomm_ep_route(self->group, &routing, &layout, layer->max_tokens, &self->queue,
                                  &layer->route));
    layer->rows = layer->max_tokens ? (int64_t)routing.experts * layer->max_tokens
                                    : primuscomm_ep_received(layer->route, -1);
    layer->received = on_device(self, NULL, layer->rows * row_bytes);
    EXPECT_OK(primuscomm_ep_dispatch(layer->route, on_device(self, x, tokens * row_bytes),
                                     row_bytes, layer->received, &self->queue));
}

static void expect_rows(const moe *layer, int64_t row, int64_t first_expert, int64_t experts)
{
    const primuscomm_bf16 *rows =
        on_host(layer->self, layer->received, layer->rows * layer->hidden * sizeof *rows);
    for (int32_t rank = 0; rank < layer->self->size; rank++) {
        int64_t first_row = row;
        for (int32_t token = 0; token < tokens_of(rank); token++) {
            if (!goes_to(layer, rank, token, first_expert, experts))
                continue;
            for (int32_t column = 0; column < layer->hidden; column++)
                EXPECT(bf16_to_float(rows[row * layer->hidden + column]) ==
                       element(rank, token, column));
            row++;
        }
        EXPECT(row - first_row ==
               (layer->max_tokens
                    ? primuscomm_ep_expert_counts(
                          layer->route)[first_expert % LOCAL_EXPERTS * layer->self->size + rank]
                    : primuscomm_ep_received(layer->route, rank)));
    }
}

static float *weights_on_device(const moe *layer)
{
    float weights[MAX_TOKENS * TOPK];
    for (size_t i = 0; i < COUNT(weights); i++)
        weights[i] = (float)(1 + i % TOPK);
    return on_device(layer->self, weights, sizeof weights);
}

static void expect_local_experts(const moe *layer)
{
    const member *self = layer->self;
    size_t count = layer->rows * TOPK, at = 0;
    int64_t *experts = on_device(self, NULL, count * sizeof *experts),
            first = (int64_t)self->rank * LOCAL_EXPERTS;
    float *weights = on_device(self, NULL, count * sizeof *weights);
    EXPECT_OK(primuscomm_ep_dispatch_topk(layer->route, weights_on_device(layer), experts, weights,
                                          &self->queue));
    experts = on_host(self, experts, count * sizeof *experts);
    weights = on_host(self, weights, count * sizeof *weights);
    for (int32_t rank = 0; rank < self->size; rank++)
        for (int32_t token = 0; token < tokens_of(rank); token++)
            for (int32_t k = 0; k < TOPK && goes_to(layer, rank, token, first, LOCAL_EXPERTS);
                 k++, at++) {
                int64_t local = choice(layer, rank, token, k) - first;
                bool here = local >= 0 && local < LOCAL_EXPERTS;
                EXPECT(experts[at] == (here ? local : -1) && weights[at] == (here ? k + 1 : 0));
            }
}

/* The experts change nothing, so a token comes back as a multiple of itself, on top of the bias. */
static void expect_combined(const moe *layer)
{
    const member *self = layer->self;
    size_t count = (size_t)layer->tokens * layer->hidden;
    primuscomm_bf16 *bias = zeros(count * sizeof *bias),
                    *result = on_device(self, NULL, count * sizeof *result);
    for (size_t i = 0; i < count; i++)
        bias[i] = bf16_from_float((float)(i % 5));
    primuscomm_row_sum sum = {PRIMUSCOMM_BFLOAT16,
                              layer->hidden,
                              layer->max_tokens ? weights_on_device(layer) : NULL,
                              {NULL, on_device(self, bias, count * sizeof *bias)}};
    EXPECT_OK(primuscomm_ep_combine(layer->route, layer->received, &sum, result, &self->queue));
    result = on_host(self, result, count * sizeof *result);
    for (int32_t i = 0; i < layer->tokens * layer->hidden; i++) {
        int32_t token = i / layer->hidden, copies = 0;
        for (int32_t k = 0; layer->max_tokens && k < TOPK; k++)
            copies += choice(layer, self->rank, token, k) < 0 ? 0 : k + 1;
        for (int64_t rank = 0; !layer->max_tokens && rank < self->size; rank++)
            copies += goes_to(layer, self->rank, token, rank * LOCAL_EXPERTS, LOCAL_EXPERTS);
        EXPECT(bf16_to_float(result[i]) ==
               (float)copies * element(self->rank, token, i % layer->hidden) + (float)(i % 5));
    }
}

static void run_both_modes(member *self)
{
    const int32_t hidden_sizes[] = {5, 2056};
    for (size_t i = 0; i < 2 * COUNT(hidden_sizes); i++) {
        moe layer = {self, hidden_sizes[i / 2], .max_tokens = i % 2 ? MAX_TOKENS : 0};
        int64_t first = (int64_t)self->rank * LOCAL_EXPERTS;
        dispatch(&layer);
        for (int64_t expert = 0; layer.max_tokens && expert < LOCAL_EXPERTS; expert++)
            expect_rows(&layer, expert * self->size * MAX_TOKENS, first + expert, 1);
        if (!layer.max_tokens) {
            expect_rows(&layer, 0, first, LOCAL_EXPERTS);
            expect_local_experts(&layer);
        }
        expect_combined(&layer);
        primuscomm_ep_route_free(layer.route);
    }
}

TEST(on_the_cpu)
{
    run_ranks((cluster){2}, run_both_modes);
    run_ranks((cluster){7}, run_both_modes);
    run_ranks((cluster){4, 2}, run_both_modes);
}

TEST(on_gpus)
{
    run_ranks((cluster){3, 1, true}, run_both_modes);
    run_ranks((cluster){3, 2, true}, run_both_modes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(on_the_cpu), cmocka_unit_test(on_gpus)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
