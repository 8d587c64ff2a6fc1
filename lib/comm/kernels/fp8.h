/* The cast to FP8. Sixteen threads share a group of channels, and agree through shared memory. */
#pragma once

#include "chunk.h"

enum { GROUP_THREADS = FP8_GROUP / CHUNK_ELEMENTS };

typedef uint64_t __attribute__((may_alias)) eight_bytes;

/* Channels past the row's end count as 0. */
DEVICE chunk load_channels(const primuscomm_bf16 *from, int64_t left, int aligned)
{
    chunk data = {{0}};
    if (aligned && left > 0)
        copy_chunk(&data, (const chunk *)from);
    UNROLL
    for (int i = 0; i < CHUNK_ELEMENTS; i++)
        if (!aligned && i < left)
            data.words[i / 2] |= (uint32_t)from[i] << (i % 2 * 16);
    return data;
}

DEVICE float larger_magnitude(float so_far, float value)
{
    float magnitude = value < 0 ? -value : value;
    return magnitude > so_far ? magnitude : so_far;
}

KERNEL primuscomm_cast_fp8(fp8_arguments args)
{
    BLOCK_SHARED float largest[BLOCK_THREADS];
    int64_t hidden = args.shape.hidden, per_token = (hidden + FP8_GROUP - 1) / FP8_GROUP;
    int64_t groups = per_token * args.shape.tokens;
    int aligned = hidden % CHUNK_ELEMENTS == 0 &&
                  ((uintptr_t)args.tokens | (uintptr_t)args.values) % CHUNK_BYTES == 0;
    int thread = THREAD_INDEX, lane = thread % GROUP_THREADS;
    for (int64_t first = (int64_t)BLOCK_INDEX * FP8_GROUPS_PER_BLOCK; first < groups;
         first += (int64_t)args.blocks * FP8_GROUPS_PER_BLOCK) {
        int64_t group = first + thread / GROUP_THREADS;
        int64_t column = group % per_token * FP8_GROUP + (int64_t)lane * CHUNK_ELEMENTS;
        int64_t left = group < groups ? hidden - column : 0;
        int64_t at = left > 0 ? group / per_token * hidden + column : 0;
        chunk data = load_channels(args.tokens + at, left, aligned);
        float amax = 0;
        UNROLL
        for (int i = 0; i < CHUNK_ELEMENTS; i++)
            amax = larger_magnitude(amax, chunk_element(&data, i));
        largest[thread] = amax;
        block_barrier();
        for (int other = 0; other < GROUP_THREADS; other++)
            amax = larger_magnitude(amax, largest[thread - lane + other]);
        block_barrier();
        fp8_scale scale = fp8_scale_for(amax, &args.shape);
        uint64_t bytes = 0;
        UNROLL
        for (int i = 0; i < CHUNK_ELEMENTS; i++)
            bytes |=
                (uint64_t)fp8_from_float(chunk_element(&data, i) * scale.factor, args.shape.format)
                << 8 * i;
        if (aligned && left > 0)
            *(eight_bytes *)(args.values + at) = bytes;
        for (int i = 0; !aligned && i < CHUNK_ELEMENTS && i < left; i++)
            args.values[at + i] = (uint8_t)(bytes >> 8 * i);
        if (lane == 0 && left > 0)
            args.scales[group] = scale.stored;
    }
}
