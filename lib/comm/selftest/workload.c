#include "workload.h"

#include "../kernels/formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const array_names[ARRAY_COUNT] = {
    "topk_idx",          "weights",          "tokens",     "tokens_per_rank",
    "tokens_per_expert", "is_token_in_rank", "rank_slots", "rank_rows",
    "expert_slots",      "expert_rows",      "packed",     "combined",
};

void must(primuscomm_status status)
{
    if (status != PRIMUSCOMM_OK) {
        fprintf(stderr, "error: %s\n", primuscomm_last_error());
        exit(1);
    }
}

static void *host_array(size_t bytes)
{
    void *array = malloc(bytes + 1);
    if (!array) {
        fprintf(stderr, "error: cannot allocate %zu bytes\n", bytes);
        exit(1);
    }
    return array;
}

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

/* Values and weights have so few bits that fp32 sums of them are exact. */
static void fill(const workload *work, workload_array array, void *host, uint64_t *random)
{
    size_t bytes = work->bytes[array];
    if (array == TOPK_IDX) {
        for (size_t i = 0; i < bytes / sizeof(int64_t); i++)
            ((int64_t *)host)[i] =
                next_random(random) % 8 ? (int64_t)next_random(random) % work->shape.experts : -1;
    } else if (array == WEIGHTS) {
        for (size_t i = 0; i < bytes / sizeof(float); i++)
            ((float *)host)[i] = (float)(next_random(random) % 64 + 1) / 64;
    } else if (array == TOKENS) {
        for (size_t i = 0; i < bytes / sizeof(primuscomm_bf16); i++)
            ((primuscomm_bf16 *)host)[i] =
                bf16_from_float((float)(next_random(random) % 65536) / 4096 - 8);
    } else {
        memset(host, 0x5a, bytes);
    }
}

workload workload_create(primuscomm_device *device, workload_shape shape)
{
    size_t choices = (size_t)shape.tokens * shape.topk;
    size_t pairs = (size_t)shape.tokens * shape.ranks;
    size_t row = shape.hidden * sizeof(primuscomm_bf16);
    workload work = {.device = device, .shape = shape};
    work.bytes[TOPK_IDX] = choices * sizeof(int64_t);
    work.bytes[WEIGHTS] = choices * sizeof(float);
    work.bytes[TOKENS] = work.bytes[COMBINED] = shape.tokens * row;
    work.bytes[TOKENS_PER_RANK] = shape.ranks * sizeof(int32_t);
    work.bytes[TOKENS_PER_EXPERT] = shape.experts * sizeof(int32_t);
    work.bytes[IS_TOKEN_IN_RANK] = pairs;
    work.bytes[RANK_SLOTS] = work.bytes[RANK_ROWS] = pairs * sizeof(int32_t);
    work.bytes[EXPERT_SLOTS] = work.bytes[EXPERT_ROWS] = choices * sizeof(int32_t);
    work.bytes[PACKED] = choices * row;

    uint64_t random = shape.seed;
    for (workload_array array = 0; array < ARRAY_COUNT; array++) {
        void *host = host_array(work.bytes[array]);
        fill(&work, array, host, &random);
        must(primuscomm_alloc(device, work.bytes[array], &work.arrays[array]));
        must(primuscomm_copy(device, work.arrays[array], host, work.bytes[array], NULL));
        must(primuscomm_synchronize(device, NULL));
        free(host);
    }
    return work;
}

void workload_destroy(workload *work)
{
    for (workload_array array = 0; array < ARRAY_COUNT; array++)
        must(primuscomm_free(work->device, work->arrays[array]));
}

primuscomm_routing workload_routing(const workload *work)
{
    workload_shape shape = work->shape;
    return (primuscomm_routing){work->arrays[TOPK_IDX], shape.tokens, shape.topk, shape.experts,
                                shape.ranks};
}

primuscomm_layout workload_layout(const workload *work)
{
    return (primuscomm_layout){
        .tokens_per_rank = work->arrays[TOKENS_PER_RANK],
        .tokens_per_expert = work->arrays[TOKENS_PER_EXPERT],
        .is_token_in_rank = work->arrays[IS_TOKEN_IN_RANK],
        .rank_slots = work->arrays[RANK_SLOTS],
        .rank_rows = work->arrays[RANK_ROWS],
        .expert_slots = work->arrays[EXPERT_SLOTS],
        .expert_rows = work->arrays[EXPERT_ROWS],
    };
}

primuscomm_row_map workload_map(const workload *work, workload_mode mode)
{
    return (primuscomm_row_map){
        .rows = work->arrays[mode == BY_RANK ? RANK_ROWS : EXPERT_ROWS],
        .tokens = work->shape.tokens,
        .fanout = mode == BY_RANK ? work->shape.ranks : work->shape.topk,
        .packed_rows = work->shape.tokens * work->shape.topk,
        .hidden = work->shape.hidden,
    };
}

void workload_lay_out(const workload *work, __attribute__((unused)) workload_mode mode)
{
    primuscomm_routing routing = workload_routing(work);
    primuscomm_layout layout = workload_layout(work);
    must(primuscomm_ep_layout(work->device, &routing, &layout, NULL));
}

void workload_permute(const workload *work, workload_mode mode)
{
    primuscomm_row_map map = workload_map(work, mode);
    must(primuscomm_ep_permute_bf16(work->device, &map, work->arrays[TOKENS], work->arrays[PACKED],
                                    NULL));
}

void workload_combine(const workload *work, workload_mode mode)
{
    primuscomm_row_map map = workload_map(work, mode);
    const float *weights = mode == BY_EXPERT ? work->arrays[WEIGHTS] : NULL;
    must(primuscomm_ep_combine_bf16(work->device, &map, work->arrays[PACKED], weights,
                                    work->arrays[COMBINED], NULL));
}

void workload_run(const workload *work, workload_mode mode)
{
    workload_lay_out(work, mode);
    workload_permute(work, mode);
    workload_combine(work, mode);
    must(primuscomm_synchronize(work->device, NULL));
}

const char *workload_difference(const workload *work, const workload *reference)
{
    for (workload_array array = 0; array < ARRAY_COUNT; array++) {
        size_t bytes = work->bytes[array];
        void *host = host_array(bytes);
        must(primuscomm_copy(work->device, host, work->arrays[array], bytes, NULL));
        must(primuscomm_synchronize(work->device, NULL));
        bool differs = bytes > 0 && memcmp(host, reference->arrays[array], bytes) != 0;
        free(host);
        if (differs)
            return array_names[array];
    }
    return NULL;
}

/* Works from the router's choice alone, so that it does not trust the layout. */
static float total_weight(const workload *work, workload_mode mode, int64_t token)
{
    int32_t topk = work->shape.topk;
    int32_t experts_per_rank = work->shape.experts / work->shape.ranks;
    const int64_t *chosen = work->arrays[TOPK_IDX];
    const float *weights = work->arrays[WEIGHTS];
    float total = 0;
    for (int64_t at = token * topk; at < (token + 1) * topk; at++) {
        if (chosen[at] < 0)
            continue;
        bool rank_is_new = true;
        for (int64_t earlier = token * topk; earlier < at; earlier++)
            if (chosen[earlier] >= 0 &&
                chosen[earlier] / experts_per_rank == chosen[at] / experts_per_rank)
                rank_is_new = false;
        total += mode == BY_EXPERT ? weights[at] : (float)rank_is_new;
    }
    return total;
}

bool workload_round_trips(const workload *work, workload_mode mode)
{
    const primuscomm_bf16 *sent = work->arrays[TOKENS];
    const primuscomm_bf16 *returned = work->arrays[COMBINED];
    for (int64_t token = 0; token < work->shape.tokens; token++) {
        float scale = total_weight(work, mode, token);
        for (int64_t at = token * work->shape.hidden; at < (token + 1) * work->shape.hidden; at++) {
            primuscomm_bf16 expected = bf16_from_float(scale * bf16_to_float(sent[at]));
            if (bf16_to_float(returned[at]) != bf16_to_float(expected))
                return false;
        }
    }
    return true;
}
