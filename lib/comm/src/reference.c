#include "reference.h"

#include "../kernels/bf16.h"
#include "error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static primuscomm_status check_indices(const primuscomm_routing *routing)
{
    for (int64_t at = 0; at < (int64_t)routing->tokens * routing->topk; at++) {
        int64_t expert = routing->topk_idx[at];
        REQUIRE(expert >= -1 && expert < routing->experts,
                "token %" PRId64 " selects expert %" PRId64 "; expected -1 to %d",
                at / routing->topk, expert, routing->experts - 1);
    }
    return PRIMUSCOMM_OK;
}

static void assign_slots(const primuscomm_routing *routing, const primuscomm_layout *layout,
                         int64_t token)
{
    uint8_t *in_rank = layout->is_token_in_rank + token * routing->ranks;
    memset(in_rank, 0, routing->ranks);
    for (int64_t at = token * routing->topk; at < (token + 1) * routing->topk; at++) {
        int64_t expert = routing->topk_idx[at];
        layout->expert_slots[at] = expert < 0 ? -1 : layout->tokens_per_expert[expert]++;
        if (expert >= 0)
            in_rank[expert / (routing->experts / routing->ranks)] = 1;
    }
    for (int32_t rank = 0; rank < routing->ranks; rank++)
        layout->rank_slots[token * routing->ranks + rank] =
            in_rank[rank] ? layout->tokens_per_rank[rank]++ : -1;
}

static void find_first_rows(const int32_t *counts, int32_t destinations, int32_t *first_rows)
{
    for (int32_t i = 1; i < destinations; i++)
        first_rows[i] = first_rows[i - 1] + counts[i - 1];
}

primuscomm_status comm_reference_layout(const primuscomm_routing *routing,
                                        const primuscomm_layout *layout)
{
    TRY(check_indices(routing));
    int32_t *first_rows = calloc(routing->experts, sizeof *first_rows);
    if (!first_rows)
        return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory to lay out %d experts", routing->experts);

    memset(layout->tokens_per_rank, 0, routing->ranks * sizeof(int32_t));
    memset(layout->tokens_per_expert, 0, routing->experts * sizeof(int32_t));
    for (int64_t token = 0; token < routing->tokens; token++)
        assign_slots(routing, layout, token);

    find_first_rows(layout->tokens_per_rank, routing->ranks, first_rows);
    for (int64_t at = 0; at < (int64_t)routing->tokens * routing->ranks; at++) {
        int32_t slot = layout->rank_slots[at];
        layout->rank_rows[at] = slot < 0 ? -1 : first_rows[at % routing->ranks] + slot;
    }
    find_first_rows(layout->tokens_per_expert, routing->experts, first_rows);
    for (int64_t at = 0; at < (int64_t)routing->tokens * routing->topk; at++) {
        int32_t slot = layout->expert_slots[at];
        layout->expert_rows[at] = slot < 0 ? -1 : first_rows[routing->topk_idx[at]] + slot;
    }
    free(first_rows);
    return PRIMUSCOMM_OK;
}

static primuscomm_status check_rows(const primuscomm_row_map *map)
{
    for (int64_t at = 0; at < (int64_t)map->tokens * map->fanout; at++)
        REQUIRE(map->rows[at] >= -1 && map->rows[at] < map->packed_rows,
                "token %" PRId64 " names row %d, but the packed array has %d rows",
                at / map->fanout, map->rows[at], map->packed_rows);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_reference_permute(const primuscomm_row_map *map,
                                         const primuscomm_bf16 *tokens, primuscomm_bf16 *packed)
{
    TRY(check_rows(map));
    int64_t hidden = map->hidden;
    for (int64_t at = 0; at < (int64_t)map->tokens * map->fanout; at++)
        if (map->rows[at] >= 0)
            memcpy(packed + map->rows[at] * hidden, tokens + at / map->fanout * hidden,
                   hidden * sizeof *tokens);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_reference_combine(const primuscomm_row_map *map,
                                         const primuscomm_bf16 *packed, const float *weights,
                                         primuscomm_bf16 *tokens)
{
    TRY(check_rows(map));
    int64_t hidden = map->hidden;
    for (int64_t token = 0; token < map->tokens; token++) {
        for (int64_t column = 0; column < hidden; column++) {
            float sum = 0;
            for (int64_t at = token * map->fanout; at < (token + 1) * map->fanout; at++)
                if (map->rows[at] >= 0)
                    sum = fmaf(weights ? weights[at] : 1.0F,
                               bf16_to_float(packed[map->rows[at] * hidden + column]), sum);
            tokens[token * hidden + column] = bf16_from_float(sum);
        }
    }
    return PRIMUSCOMM_OK;
}
