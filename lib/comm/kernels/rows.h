/* Permute and combine. Both read each byte once, 16 at a time where every row is aligned. */
#pragma once

#include "bf16.h"

enum { CHUNK_WORDS = 4, CHUNK_ELEMENTS = 8, LOADS_IN_FLIGHT = 4 };

typedef struct __attribute__((aligned(16), may_alias)) {
    uint32_t words[CHUNK_WORDS];
} chunk;

DEVICE int rows_are_aligned(const row_arguments *args)
{
    return args->map.hidden % CHUNK_ELEMENTS == 0 &&
           ((uintptr_t)args->from | (uintptr_t)args->to) % sizeof(chunk) == 0;
}

/* Negative where the token has no such copy. */
DEVICE int64_t packed_row(const primuscomm_row_map *map, int64_t token, int64_t copy)
{
    int32_t row = copy < map->fanout ? map->rows[token * map->fanout + copy] : -1;
    return row < map->packed_rows ? row : -1;
}

DEVICE float weight_of(const row_arguments *args, int64_t token, int64_t copy)
{
    return args->weights ? args->weights[token * args->map.fanout + copy] : 1.0F;
}

DEVICE void permute_chunk(const row_arguments *args, int64_t token, int64_t column)
{
    chunk data = *(const chunk *)(args->from + token * args->map.hidden + column);
    for (int32_t copy = 0; copy < args->map.fanout; copy++) {
        int64_t row = packed_row(&args->map, token, copy);
        if (row >= 0)
            *(chunk *)(args->to + row * args->map.hidden + column) = data;
    }
}

DEVICE void permute_element(const row_arguments *args, int64_t token, int64_t column)
{
    primuscomm_bf16 data = args->from[token * args->map.hidden + column];
    for (int32_t copy = 0; copy < args->map.fanout; copy++) {
        int64_t row = packed_row(&args->map, token, copy);
        if (row >= 0)
            args->to[row * args->map.hidden + column] = data;
    }
}

KERNEL primuscomm_permute_bf16(row_arguments args)
{
    for (int64_t token = BLOCK_INDEX; token < args.map.tokens; token += args.blocks) {
        if (rows_are_aligned(&args)) {
            for (int64_t i = THREAD_INDEX; i < args.map.hidden / CHUNK_ELEMENTS; i += BLOCK_THREADS)
                permute_chunk(&args, token, i * CHUNK_ELEMENTS);
        } else {
            for (int64_t column = THREAD_INDEX; column < args.map.hidden; column += BLOCK_THREADS)
                permute_element(&args, token, column);
        }
    }
}

DEVICE void accumulate(float *sums, chunk data, float weight)
{
    UNROLL
    for (int i = 0; i < CHUNK_ELEMENTS; i++) {
        primuscomm_bf16 element = (primuscomm_bf16)(data.words[i / 2] >> (i % 2 * 16));
        sums[i] = FUSED_MULTIPLY_ADD(weight, bf16_to_float(element), sums[i]);
    }
}

DEVICE void combine_chunk(const row_arguments *args, int64_t token, int64_t column)
{
    float sums[CHUNK_ELEMENTS] = {0};
    for (int64_t first = 0; first < args->map.fanout; first += LOADS_IN_FLIGHT) {
        /* Several loads start before any is used, so that their latencies overlap. */
        int64_t rows[LOADS_IN_FLIGHT];
        chunk data[LOADS_IN_FLIGHT] = {{{0}}};
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            rows[i] = packed_row(&args->map, token, first + i);
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (rows[i] >= 0)
                data[i] = *(const chunk *)(args->from + rows[i] * args->map.hidden + column);
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (rows[i] >= 0)
                accumulate(sums, data[i], weight_of(args, token, first + i));
    }
    chunk result;
    UNROLL
    for (int i = 0; i < CHUNK_WORDS; i++) {
        uint32_t low = bf16_from_float(sums[2 * i]);
        uint32_t high = bf16_from_float(sums[2 * i + 1]);
        result.words[i] = low | high << 16;
    }
    *(chunk *)(args->to + token * args->map.hidden + column) = result;
}

DEVICE void combine_element(const row_arguments *args, int64_t token, int64_t column)
{
    float sum = 0;
    for (int32_t copy = 0; copy < args->map.fanout; copy++) {
        int64_t row = packed_row(&args->map, token, copy);
        if (row < 0)
            continue;
        float element = bf16_to_float(args->from[row * args->map.hidden + column]);
        sum = FUSED_MULTIPLY_ADD(weight_of(args, token, copy), element, sum);
    }
    args->to[token * args->map.hidden + column] = bf16_from_float(sum);
}

KERNEL primuscomm_combine_bf16(row_arguments args)
{
    for (int64_t token = BLOCK_INDEX; token < args.map.tokens; token += args.blocks) {
        if (rows_are_aligned(&args)) {
            for (int64_t i = THREAD_INDEX; i < args.map.hidden / CHUNK_ELEMENTS; i += BLOCK_THREADS)
                combine_chunk(&args, token, i * CHUNK_ELEMENTS);
        } else {
            for (int64_t column = THREAD_INDEX; column < args.map.hidden; column += BLOCK_THREADS)
                combine_element(&args, token, column);
        }
    }
}
