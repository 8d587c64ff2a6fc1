#include "reference.h"

#include "../kernels/formats.h"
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

static primuscomm_status check_rows(const row_arguments *args)
{
    const primuscomm_row_table *table = &args->table;
    for (int64_t at = 0; !table->first_rows && at < (int64_t)table->tokens * table->fanout; at++)
        REQUIRE(table->slots[at] >= -1 && table->slots[at] < args->packed_rows,
                "token %" PRId64 " names row %d, but the packed array has %d rows",
                at / table->fanout, table->slots[at], args->packed_rows);
    return PRIMUSCOMM_OK;
}

static char *find_row(const row_arguments *args, int64_t at)
{
    const primuscomm_row_table *table = &args->table;
    int64_t destination = table->destinations ? table->destinations[at] : at % table->fanout;
    char *first = table->first_rows ? table->first_rows[destination] : args->packed;
    return first + table->slots[at] * args->row_bytes;
}

primuscomm_status comm_reference_scatter(const row_arguments *args)
{
    TRY(check_rows(args));
    for (int64_t at = 0; at < (int64_t)args->table.tokens * args->table.fanout; at++)
        if (args->table.slots[at] >= 0)
            memcpy(find_row(args, at), args->tokens + at / args->table.fanout * args->row_bytes,
                   args->row_bytes);
    return PRIMUSCOMM_OK;
}

/* Without the instruction, fmaf is a call for each element. The choice is made at load time,
 * before ThreadSanitizer's runtime is ready. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("fma", "default")))
#endif
static void
add_row(float *sums, const primuscomm_row_sum *sum, const void *row, float weight)
{
    bool wide = sum->type == PRIMUSCOMM_FLOAT32;
    for (int32_t i = 0, hidden = sum->hidden; i < hidden; i++)
        sums[i] =
            fmaf(weight,
                 wide ? ((const float *)row)[i] : bf16_to_float(((const primuscomm_bf16 *)row)[i]),
                 sums[i]);
}

primuscomm_status comm_reference_gather(const row_arguments *args)
{
    const primuscomm_row_sum *sum = &args->sum;
    TRY(check_rows(args));
    AUTO_FREE float *sums = NULL;
    ALLOCATE(sums, sum->hidden);
    for (int64_t token = 0; token < args->table.tokens; token++) {
        memset(sums, 0, sum->hidden * sizeof *sums);
        for (size_t i = 0; i < COUNT(sum->biases); i++)
            if (sum->biases[i])
                add_row(sums, sum, (const char *)sum->biases[i] + token * args->row_bytes, 1.0F);
        for (int64_t at = token * args->table.fanout; at < (token + 1) * args->table.fanout; at++)
            if (args->table.slots[at] >= 0 &&
                (!args->table.destinations || args->table.destinations[at] >= 0))
                add_row(sums, sum, find_row(args, at), sum->weights ? sum->weights[at] : 1.0F);
        void *result = args->tokens + token * args->row_bytes;
        if (sum->type == PRIMUSCOMM_FLOAT32)
            memcpy(result, sums, args->row_bytes);
        else
            for (int32_t i = 0; i < sum->hidden; i++)
                ((primuscomm_bf16 *)result)[i] = bf16_from_float(sums[i]);
    }
    return PRIMUSCOMM_OK;
}

void comm_reference_cast_fp8(const fp8_arguments *args)
{
    float *stored = args->scales;
    int64_t hidden = args->shape.hidden;
    for (int64_t row_end = hidden; row_end <= args->shape.tokens * hidden; row_end += hidden)
        for (int64_t first = row_end - hidden; first < row_end; first += FP8_GROUP) {
            int64_t end = MIN(first + FP8_GROUP, row_end);
            float largest = 0;
            for (int64_t at = first; at < end; at++)
                largest = MAX(fabsf(bf16_to_float(args->tokens[at])), largest);
            fp8_scale scale = fp8_scale_for(largest, &args->shape);
            for (int64_t at = first; at < end; at++)
                args->values[at] = fp8_from_float(bf16_to_float(args->tokens[at]) * scale.factor,
                                                  args->shape.format);
            *stored++ = scale.stored;
        }
}

void comm_reference_localize(const localize_arguments *args)
{
    for (int64_t at = 0; at < args->count; at++) {
        int64_t local = args->experts[at] - args->first_expert;
        args->experts[at] = local >= 0 && local < args->expert_count ? local : -1;
        if (args->weights && args->experts[at] < 0)
            args->weights[at] = 0;
    }
}
