/* Folds arrays in their order, rounds once, and writes the result to several places. */
#pragma once

#include "arithmetic.h"
#include "copy.h"

/* Addresses in an array, or just one. */
typedef struct {
    char *const *list;
    char *only;
    int32_t count;
} operands;

typedef struct {
    primuscomm_type type;
    primuscomm_op op;
    int32_t divisor; /* of an average */
    int32_t packets; /* a constant: whether an address can have PACKET_BIT */
    uint32_t flag;   /* that packets carry */
} folding;

DEVICE char *operand(const operands *all, int32_t index)
{
    return all->list ? all->list[index] : all->only;
}

DEVICE int has_packets(const char *address)
{
    return ((uintptr_t)address & PACKET_BIT) != 0;
}

DEVICE uint64_t *packets_at(const char *address, int64_t at)
{
    return (uint64_t *)(address - PACKET_BIT) + at / PACKET_DATA;
}

/* `bytes` is 16, or fewer at the end. */
DEVICE void load_operand(const folding *how, const char *start, int64_t at, int bytes, chunk *data)
{
    if (how->packets && has_packets(start)) {
        UNROLL
        for (int i = 0; i < CHUNK_WORDS; i++)
            data->words[i] = 4 * i < bytes ? (uint32_t)SYSTEM_LOAD(packets_at(start, at) + i) : 0;
    } else if (!how->packets || (bytes == CHUNK_BYTES && (uintptr_t)start % CHUNK_BYTES == 0)) {
        /* A collective's sources are slots, which are aligned and have room past the end. */
        copy_chunk(data, (const chunk *)(start + at));
    } else {
        UNROLL
        for (int i = 0; i < CHUNK_WORDS; i++)
            data->words[i] = 4 * i < bytes ? ((const four_bytes *)(start + at))[i] : 0;
    }
}

DEVICE void store_operand(const folding *how, char *start, int64_t at, int bytes, const chunk *data)
{
    if (how->packets && has_packets(start)) {
        UNROLL
        for (int i = 0; i < CHUNK_WORDS; i++)
            if (4 * i < bytes)
                SYSTEM_STORE(packets_at(start, at) + i, (uint64_t)how->flag << 32 | data->words[i]);
    } else if (bytes == CHUNK_BYTES && (uintptr_t)start % CHUNK_BYTES == 0) {
        copy_chunk((chunk *)(start + at), data);
    } else {
        UNROLL
        for (int i = 0; i < CHUNK_BYTES; i++)
            if (i < bytes)
                start[at + i] = (char)(data->words[i / 4] >> i % 4 * 8);
    }
}

/* The accumulators of one chunk, of any type. */
typedef struct {
    uint32_t words[CHUNK_BYTES];
} totals;

#define FOLD_IN(name, stored, wide, wrapping, widen, narrow)                                       \
    case PRIMUSCOMM_##name: {                                                                      \
        enum { LANES = CHUNK_BYTES / sizeof(stored) };                                             \
        stored lanes[LANES];                                                                       \
        wide values[LANES];                                                                        \
        MOVE_BYTES(lanes, data, CHUNK_BYTES);                                                      \
        MOVE_BYTES(values, so_far, sizeof values);                                                 \
        if (is_first) {                                                                            \
            UNROLL for (int i = 0; i < LANES; i++) values[i] = widen(lanes[i]);                    \
        } else if (how->op == PRIMUSCOMM_SUM || how->op == PRIMUSCOMM_AVERAGE) {                   \
            UNROLL for (int i = 0; i < LANES; i++) values[i] =                                     \
                fold_##name(PRIMUSCOMM_SUM, values[i], widen(lanes[i]));                           \
        } else {                                                                                   \
            UNROLL for (int i = 0; i < LANES; i++) values[i] =                                     \
                fold_##name(how->op, values[i], widen(lanes[i]));                                  \
        }                                                                                          \
        MOVE_BYTES(so_far, values, sizeof values);                                                 \
        break;                                                                                     \
    }

DEVICE void fold_in(const folding *how, totals *so_far, const chunk *data, int is_first)
{
    switch (how->type) {
        FOR_EACH_TYPE(FOLD_IN)
    }
}

#define ROUND_OFF(name, stored, wide, wrapping, widen, narrow)                                     \
    case PRIMUSCOMM_##name: {                                                                      \
        enum { LANES = CHUNK_BYTES / sizeof(stored) };                                             \
        stored lanes[LANES];                                                                       \
        wide values[LANES];                                                                        \
        MOVE_BYTES(values, so_far, sizeof values);                                                 \
        if (how->op == PRIMUSCOMM_AVERAGE && !how->packets) {                                      \
            UNROLL for (int i = 0; i < LANES; i++) values[i] /= (wide)how->divisor;                \
        }                                                                                          \
        UNROLL for (int i = 0; i < LANES; i++) lanes[i] = narrow(values[i]);                       \
        MOVE_BYTES(data, lanes, CHUNK_BYTES);                                                      \
        break;                                                                                     \
    }

DEVICE void round_off(const folding *how, const totals *so_far, chunk *data)
{
    switch (how->type) {
        FOR_EACH_TYPE(ROUND_OFF)
    }
}

/* Several sources are loaded before any is used. They then shift down through the first place, so
 * that the arithmetic is compiled once. */
DEVICE void fold_chunk(const folding *how, const operands *sources, int64_t at, int bytes,
                       chunk *result)
{
    totals so_far = {{0}};
    ROLLED
    for (int32_t first = 0; first < sources->count; first += LOADS_IN_FLIGHT) {
        chunk data[LOADS_IN_FLIGHT] = {{{0}}};
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (first + i < sources->count)
                load_operand(how, operand(sources, first + i), at, bytes, &data[i]);
        ROLLED
        for (int32_t i = first; i < MINIMUM(first + LOADS_IN_FLIGHT, sources->count); i++) {
            fold_in(how, &so_far, &data[0], i == 0);
            UNROLL
            for (int next = 1; next < LOADS_IN_FLIGHT; next++)
                copy_chunk(&data[next - 1], &data[next]);
        }
    }
    round_off(how, &so_far, result);
}

DEVICE void fold_arrays(const folding *how, const operands *sources, const operands *targets,
                        int64_t bytes, int32_t threads)
{
    for (int64_t at = (int64_t)THREAD_INDEX * CHUNK_BYTES; at < bytes;
         at += (int64_t)threads * CHUNK_BYTES) {
        int here = (int)MINIMUM(bytes - at, CHUNK_BYTES);
        chunk data = {{0}};
        /* A plan's move of one source keeps every bit, as on the CPU. */
        if (how->packets && sources->count == 1)
            load_operand(how, operand(sources, 0), at, here, &data);
        else
            fold_chunk(how, sources, at, here, &data);
        ROLLED
        for (int32_t target = 0; target < targets->count; target++)
            store_operand(how, operand(targets, target), at, here, &data);
    }
}
