/* A token's weighted sum: the biases, then its rows in the order of copies, rounded once. */
#pragma once

#include "block.h"
#include "chunk.h"

/* NULL where the token has no such copy. */
DEVICE char *row_of(const row_arguments *args, int64_t token, int64_t copy)
{
    int64_t at = token * args->table.fanout + copy;
    int64_t slot = copy < args->table.fanout ? args->table.slots[at] : -1;
    if (slot < 0)
        return NULL;
    if (!args->table.first_rows)
        return slot < args->packed_rows ? args->packed + slot * args->row_bytes : NULL;
    int64_t array = args->table.destinations ? args->table.destinations[at] : copy;
    return array < 0 ? NULL : (char *)args->table.first_rows[array] + slot * args->row_bytes;
}

typedef struct {
    const primuscomm_row_sum *sum;
    const char *const *rows;    /* by copy */
    const row_arguments *table; /* that gives them, in place of `rows` */
    int32_t fanout;
    int64_t token;
    char *results;
} token_sum;

DEVICE const char *copy_of(const token_sum *self, int32_t copy)
{
    if (self->table)
        return row_of(self->table, self->token, copy);
    return copy < self->fanout ? self->rows[copy] : NULL;
}

DEVICE float weight_of(const token_sum *self, int32_t copy)
{
    return self->sum->weights ? self->sum->weights[self->token * self->fanout + copy] : 1.0F;
}

DEVICE void accumulate(float *sums, const chunk *data, float weight)
{
    UNROLL
    for (int i = 0; i < CHUNK_ELEMENTS; i++)
        sums[i] = FUSED_MULTIPLY_ADD(weight, chunk_element(data, i), sums[i]);
}

DEVICE void sum_chunk(const token_sum *self, int64_t column)
{
    int64_t own = self->token * (self->sum->hidden / CHUNK_ELEMENTS) + column;
    float sums[CHUNK_ELEMENTS] = {0};
    UNROLL
    for (int i = 0; i < 2; i++)
        if (self->sum->biases[i]) {
            chunk bias;
            copy_chunk(&bias, (const chunk *)self->sum->biases[i] + own);
            accumulate(sums, &bias, 1.0F);
        }
    for (int32_t first = 0; first < self->fanout; first += LOADS_IN_FLIGHT) {
        const chunk *rows[LOADS_IN_FLIGHT];
        chunk data[LOADS_IN_FLIGHT] = {{{0}}};
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            rows[i] = (const chunk *)copy_of(self, first + i);
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (rows[i])
                copy_chunk(&data[i], &rows[i][column]);
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (rows[i])
                accumulate(sums, &data[i], weight_of(self, first + i));
    }
    chunk result;
    UNROLL
    for (int i = 0; i < CHUNK_WORDS; i++) {
        uint32_t low = bf16_from_float(sums[2 * i]);
        uint32_t high = bf16_from_float(sums[2 * i + 1]);
        result.words[i] = low | high << 16;
    }
    copy_chunk((chunk *)self->results + own, &result);
}

DEVICE float load_element(const token_sum *self, const void *array, int64_t index)
{
    return self->sum->type == PRIMUSCOMM_FLOAT32
               ? ((const float *)array)[index]
               : bf16_to_float(((const primuscomm_bf16 *)array)[index]);
}

DEVICE void sum_element(const token_sum *self, int64_t column)
{
    int64_t own = self->token * self->sum->hidden + column;
    float sum = 0;
    UNROLL
    for (int i = 0; i < 2; i++)
        if (self->sum->biases[i])
            sum += load_element(self, self->sum->biases[i], own);
    for (int32_t copy = 0; copy < self->fanout; copy++) {
        const char *row = copy_of(self, copy);
        if (row)
            sum = FUSED_MULTIPLY_ADD(weight_of(self, copy), load_element(self, row, column), sum);
    }
    if (self->sum->type == PRIMUSCOMM_FLOAT32)
        ((float *)self->results)[own] = sum;
    else
        ((primuscomm_bf16 *)self->results)[own] = bf16_from_float(sum);
}

/* `aligned` says that all rows and arrays are, to 16 bytes. */
DEVICE void sum_token(const token_sum *self, int aligned, team workers)
{
    if (aligned && self->sum->type == PRIMUSCOMM_BFLOAT16) {
        for (int64_t i = workers.lane; i < self->sum->hidden / CHUNK_ELEMENTS; i += workers.width)
            sum_chunk(self, i);
    } else {
        for (int64_t column = workers.lane; column < self->sum->hidden; column += workers.width)
            sum_element(self, column);
    }
}
