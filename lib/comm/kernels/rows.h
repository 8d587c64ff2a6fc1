/* Scatter and gather. Both read each byte once, 16 at a time where every row is aligned. */
#pragma once

#include "row_sum.h"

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
    publishing_barrier();
    if (args.table.first_rows && THREAD_INDEX == 0)
        SYSTEM_RELEASE();
}

KERNEL primuscomm_gather_rows(row_arguments args)
{
    /* Other GPUs have written these rows. */
    if (args.table.first_rows && THREAD_INDEX == 0)
        SYSTEM_ACQUIRE();
    block_barrier();
    for (int64_t token = BLOCK_INDEX; token < args.table.tokens; token += args.blocks) {
        token_sum sum = {&args.sum, NULL, &args, args.table.fanout, token, args.tokens};
        sum_token(&sum, args.aligned, whole_block(BLOCK_THREADS));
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
