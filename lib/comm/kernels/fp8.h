/* The cast to FP8. A few threads share a group of channels, and agree through shared memory. */
#pragma once

#include "chunk.h"

/* Several chunks for each thread overlap their loads, and spread the cost of the divisions. */
enum {
    GROUP_THREADS = BLOCK_THREADS / FP8_GROUPS_PER_BLOCK,
    GROUP_STRIDE = GROUP_THREADS * CHUNK_ELEMENTS,
    THREAD_CHUNKS = FP8_GROUP / GROUP_STRIDE
};

typedef uint64_t __attribute__((may_alias)) eight_bytes;

/* Channels past the row's end count as 0. */
DEVICE chunk load_channels(const fp8_arguments *args, int64_t at, int32_t left, int aligned)
{
    chunk data = {{0}};
    if (aligned && left > 0)
        copy_chunk(&data, (const chunk *)(args->tokens + at));
    UNROLL
    for (int i = 0; i < CHUNK_ELEMENTS; i++)
        if (!aligned && i < left)
            data.words[i / 2] |= (uint32_t)args->tokens[at + i] << (i % 2 * 16);
    return data;
}

DEVICE uint64_t narrow_channels(const chunk *data, float factor, primuscomm_fp8_format format)
{
    uint64_t bytes = 0;
#ifdef E4M3FN_PAIR
    if (format == PRIMUSCOMM_E4M3FN) {
        UNROLL
        for (int i = 0; i < CHUNK_ELEMENTS; i += 2)
            bytes |= (uint64_t)E4M3FN_PAIR(chunk_element(data, i) * factor,
                                           chunk_element(data, i + 1) * factor)
                     << 8 * i;
        return bytes;
    }
#endif
    UNROLL
    for (int i = 0; i < CHUNK_ELEMENTS; i++)
        bytes |= (uint64_t)fp8_from_float(chunk_element(data, i) * factor, format) << 8 * i;
    return bytes;
}

DEVICE void store_channels(const fp8_arguments *args, int64_t at, int32_t left, int aligned,
                           uint64_t bytes)
{
    if (aligned && left > 0)
        *(eight_bytes *)(args->values + at) = bytes;
    for (int i = 0; !aligned && i < CHUNK_ELEMENTS && i < left; i++)
        args->values[at + i] = (uint8_t)(bytes >> 8 * i);
}

/* Every thread of the block must call this. */
DEVICE void cast_group(const fp8_arguments *args, float *largest, int64_t group, int aligned)
{
    int64_t hidden = args->shape.hidden, per_token = (hidden + FP8_GROUP - 1) / FP8_GROUP;
    int thread = THREAD_INDEX, lane = thread % GROUP_THREADS;
    int64_t token = group / per_token;
    int64_t column = (group - token * per_token) * FP8_GROUP + (int64_t)lane * CHUNK_ELEMENTS;
    int64_t at = token * hidden + column, to = token * args->value_stride + column;
    int32_t left = token < args->shape.tokens ? (int32_t)(hidden - column) : 0;

    chunk data[THREAD_CHUNKS];
    UNROLL
    for (int i = 0, skip = 0; i < THREAD_CHUNKS; i++, skip += GROUP_STRIDE)
        data[i] = load_channels(args, at + skip, left - skip, aligned);
    float amax = 0;
    UNROLL
    for (int i = 0; i < THREAD_CHUNKS * CHUNK_ELEMENTS; i++)
        amax = LARGER_MAGNITUDE(amax, chunk_element(&data[i / CHUNK_ELEMENTS], i % CHUNK_ELEMENTS));
    largest[thread] = amax;
    block_barrier();
    for (int other = 0; other < GROUP_THREADS; other++)
        amax = LARGER_MAGNITUDE(amax, largest[thread - lane + other]);
    block_barrier();

    fp8_scale scale = fp8_scale_for(amax, &args->shape);
    UNROLL
    for (int i = 0, skip = 0; i < THREAD_CHUNKS; i++, skip += GROUP_STRIDE)
        store_channels(args, to + skip, left - skip, aligned,
                       narrow_channels(&data[i], scale.factor, args->shape.format));
    if (lane == 0 && left > 0)
        args->scales[token * (args->scale_stride - per_token) + group] = scale.stored;
}

/* Every thread of the block must call this. Each of `args->blocks` takes `step` groups at once. */
DEVICE void cast_groups(const fp8_arguments *args, float *largest, int32_t block, int32_t step)
{
    int64_t groups = ((int64_t)args->shape.hidden + FP8_GROUP - 1) / FP8_GROUP * args->shape.tokens;
    int aligned = args->shape.hidden % CHUNK_ELEMENTS == 0 &&
                  ((uintptr_t)args->tokens | (uintptr_t)args->values) % CHUNK_BYTES == 0;
    for (int64_t first = (int64_t)block * step; first < groups;
         first += (int64_t)args->blocks * step) {
        /* With a constant, the compiler drops the other case's tests. */
        if (aligned)
            cast_group(args, largest, first + THREAD_INDEX / GROUP_THREADS, 1);
        else
            cast_group(args, largest, first + THREAD_INDEX / GROUP_THREADS, 0);
    }
}

typedef struct {
    float largest[BLOCK_THREADS];
} fp8_storage;

ROOMY_KERNEL primuscomm_cast_fp8(fp8_arguments args)
{
    BLOCK_SHARED(fp8_storage, shared);
    cast_groups(&args, shared->largest, BLOCK_INDEX, FP8_GROUPS_PER_BLOCK);
}
