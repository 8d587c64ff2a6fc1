/* Scatter and gather. Both read each byte once, 16 at a time where every row is aligned. */
#pragma once

#include "chunk.h"

enum { LOADS_IN_FLIGHT = 4 };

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
    return (char *)args->table.first_rows[array] + slot * args->row_bytes;
}

/* Several loads start before any is used, so that their latencies overlap. */
DEVICE void scatter_chunks(const row_arguments *args, int64_t token, int64_t first)
{
    int64_t chunks = args->row_bytes / CHUNK_BYTES;
    const chunk *from = (const chunk *)(args->tokens + token * args->row_bytes);
    chunk data[LOADS_IN_FLIGHT] = {{{0}}};
    UNROLL
    for (int64_t i = 0; i < LOADS_IN_FLIGHT; i++)
        if (first + i * BLOCK_THREADS < chunks)
            copy_chunk(&data[i], &from[first + i * BLOCK_THREADS]);
    for (int32_t copy = 0; copy < args->table.fanout; copy++) {
        chunk *to = (chunk *)row_of(args, token, copy);
        UNROLL
        for (int64_t i = 0; i < LOADS_IN_FLIGHT; i++)
            if (to && first + i * BLOCK_THREADS < chunks)
                copy_chunk(&to[first + i * BLOCK_THREADS], &data[i]);
    }
}

DEVICE void scatter_byte(const row_arguments *args, int64_t token, int64_t column)
{
    char data = args->tokens[token * args->row_bytes + column];
    for (int32_t copy = 0; copy < args->table.fanout; copy++) {
        char *to = row_of(args, token, copy);
        if (to)
            to[column] = data;
    }
}

KERNEL primuscomm_scatter_rows(row_arguments args)
{
    for (int64_t token = BLOCK_INDEX; token < args.table.tokens; token += args.blocks) {
        if (args.aligned) {
            for (int64_t i = THREAD_INDEX; i < args.row_bytes / CHUNK_BYTES;
                 i += (int64_t)LOADS_IN_FLIGHT * BLOCK_THREADS)
                scatter_chunks(&args, token, i);
        } else {
            for (int64_t column = THREAD_INDEX; column < args.row_bytes; column += BLOCK_THREADS)
                scatter_byte(&args, token, column);
        }
    }
    /* Other GPUs will read these rows. After the barrier, one thread's fence covers the block. */
    block_barrier();
    if (args.table.first_rows && THREAD_INDEX == 0)
        SYSTEM_RELEASE();
}

DEVICE float weight_of(const row_arguments *args, int64_t token, int64_t copy)
{
    return args->sum.weights ? args->sum.weights[token * args->table.fanout + copy] : 1.0F;
}

DEVICE void accumulate(float *sums, chunk data, float weight)
{
    UNROLL
    for (int i = 0; i < CHUNK_ELEMENTS; i++)
        sums[i] = FUSED_MULTIPLY_ADD(weight, chunk_element(&data, i), sums[i]);
}

DEVICE void gather_chunk(const row_arguments *args, int64_t token, int64_t column)
{
    int64_t own = token * (args->row_bytes / CHUNK_BYTES) + column;
    float sums[CHUNK_ELEMENTS] = {0};
    UNROLL
    for (int i = 0; i < 2; i++)
        if (args->sum.biases[i])
            accumulate(sums, ((const chunk *)args->sum.biases[i])[own], 1.0F);
    for (int64_t first = 0; first < args->table.fanout; first += LOADS_IN_FLIGHT) {
        const chunk *rows[LOADS_IN_FLIGHT];
        chunk data[LOADS_IN_FLIGHT] = {{{0}}};
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            rows[i] = (const chunk *)row_of(args, token, first + i);
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (rows[i])
                data[i] = rows[i][column];
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (rows[i])
                accumulate(sums, data[i], weight_of(args, token, first + i));
    }
    chunk result;
    UNROLL
    for (int i = 0; i < CHUNK_WORDS; i++) {
        uint32_t low = bf16_from_float(sums[2 * i]);
        uint32_t high = bf16_from_float(sums[2 * i + 1]);
        result.words[i] = low | high << 16;
    }
    ((chunk *)args->tokens)[own] = result;
}

DEVICE float load_element(const row_arguments *args, const void *array, int64_t index)
{
    return args->sum.type == PRIMUSCOMM_FLOAT32
               ? ((const float *)array)[index]
               : bf16_to_float(((const primuscomm_bf16 *)array)[index]);
}

DEVICE void gather_element(const row_arguments *args, int64_t token, int64_t column)
{
    int64_t own = token * args->sum.hidden + column;
    float sum = 0;
    UNROLL
    for (int i = 0; i < 2; i++)
        if (args->sum.biases[i])
            sum += load_element(args, args->sum.biases[i], own);
    for (int32_t copy = 0; copy < args->table.fanout; copy++) {
        const char *row = row_of(args, token, copy);
        if (row)
            sum = FUSED_MULTIPLY_ADD(weight_of(args, token, copy), load_element(args, row, column),
                                     sum);
    }
    if (args->sum.type == PRIMUSCOMM_FLOAT32)
        ((float *)args->tokens)[own] = sum;
    else
        ((primuscomm_bf16 *)args->tokens)[own] = bf16_from_float(sum);
}

KERNEL primuscomm_gather_rows(row_arguments args)
{
    /* Other GPUs have written these rows. */
    if (args.table.first_rows && THREAD_INDEX == 0)
        SYSTEM_ACQUIRE();
    block_barrier();
    for (int64_t token = BLOCK_INDEX; token < args.table.tokens; token += args.blocks) {
        if (args.aligned && args.sum.type == PRIMUSCOMM_BFLOAT16) {
            for (int64_t i = THREAD_INDEX; i < args.row_bytes / CHUNK_BYTES; i += BLOCK_THREADS)
                gather_chunk(&args, token, i);
        } else {
            for (int64_t column = THREAD_INDEX; column < args.sum.hidden; column += BLOCK_THREADS)
                gather_element(&args, token, column);
        }
    }
}

DEVICE void localize_choice(const localize_arguments *args, int64_t at)
{
    uint64_t local = (uint64_t)args->experts[at] - (uint64_t)args->first_expert;
    int is_here = local < (uint64_t)args->expert_count;
    args->experts[at] = is_here ? (int64_t)local : -1;
    if (args->weights && !is_here)
        args->weights[at] = 0;
}

KERNEL primuscomm_localize(localize_arguments args)
{
    for (int64_t at = (int64_t)BLOCK_INDEX * BLOCK_THREADS + THREAD_INDEX; at < args.count;
         at += (int64_t)args.blocks * BLOCK_THREADS)
        localize_choice(&args, at);
}
