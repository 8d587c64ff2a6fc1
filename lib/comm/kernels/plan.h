/*
 * The interpreter of plans. A block whose wait goes on for long ends, and the host launches the
 * kernel again. So blocks need not all be resident, and deadlines stay with the host.
 */
#pragma once

#include "arithmetic.h"
#include "chunk.h"

DEVICE char *area_of(const plan_arguments *args, plan_place place)
{
    return args->areas[place.rank * AREA_KINDS + place.area];
}

DEVICE uint64_t *packet_at(const plan_arguments *args, plan_place place, int64_t at)
{
    return (uint64_t *)area_of(args, place) + (place.offset + at) / PACKET_DATA;
}

/* `words` is 4, or fewer at a step's end and where a place is not aligned. */
DEVICE void load_words(const plan_arguments *args, plan_place place, int64_t at, int words,
                       chunk *data)
{
    const char *from = area_of(args, place) + place.offset + at;
    if (place.area != AREA_PACKETS && words == CHUNK_WORDS && (uintptr_t)from % CHUNK_BYTES == 0)
        return copy_chunk(data, (const chunk *)from);
    UNROLL
    for (int i = 0; i < CHUNK_WORDS; i++)
        data->words[i] = i >= words ? 0
                         : place.area == AREA_PACKETS
                             ? (uint32_t)SYSTEM_LOAD(packet_at(args, place, at) + i)
                             : ((const uint32_t *)from)[i];
}

DEVICE void store_words(const plan_arguments *args, plan_place place, int64_t at, int words,
                        const chunk *data)
{
    char *to = area_of(args, place) + place.offset + at;
    if (place.area != AREA_PACKETS && words == CHUNK_WORDS && (uintptr_t)to % CHUNK_BYTES == 0)
        return copy_chunk((chunk *)to, data);
    UNROLL
    for (int i = 0; i < CHUNK_WORDS; i++)
        if (i < words && place.area == AREA_PACKETS)
            SYSTEM_STORE(packet_at(args, place, at) + i,
                         (uint64_t)args->flag << 32 | data->words[i]);
        else if (i < words)
            ((uint32_t *)to)[i] = data->words[i];
}

#define FOLD_SOURCES(name, stored, wide, wrapping, widen, narrow)                                  \
    case PRIMUSCOMM_##name: {                                                                      \
        enum { LANES = CHUNK_BYTES / sizeof(stored) };                                             \
        stored lanes[LANES];                                                                       \
        wide values[LANES];                                                                        \
        MOVE_BYTES(lanes, data, CHUNK_BYTES);                                                      \
        UNROLL for (int i = 0; i < LANES; i++) values[i] = widen(lanes[i]);                        \
        for (int32_t source = 1; source < sources; source++) {                                     \
            load_words(args, places[source], at, words, data);                                     \
            MOVE_BYTES(lanes, data, CHUNK_BYTES);                                                  \
            UNROLL for (int i = 0; i < LANES; i++) values[i] =                                     \
                fold_##name(args->op, values[i], widen(lanes[i]));                                 \
        }                                                                                          \
        UNROLL for (int i = 0; i < LANES; i++) lanes[i] = narrow(values[i]);                       \
        MOVE_BYTES(data, lanes, CHUNK_BYTES);                                                      \
        break;                                                                                     \
    }

DEVICE void fold_sources(const plan_arguments *args, const plan_place *places, int32_t sources,
                         int64_t at, int words, chunk *data)
{
    switch (args->type) {
        FOR_EACH_TYPE(FOLD_SOURCES)
    }
}

DEVICE void run_move(const plan_arguments *args, const plan_step *step)
{
    const plan_place *places = args->places + step->first_place;
    for (int64_t at = (int64_t)THREAD_INDEX * CHUNK_BYTES; at < step->amount;
         at += (int64_t)BLOCK_THREADS * CHUNK_BYTES) {
        int words = step->amount - at < CHUNK_BYTES ? (int)(step->amount - at) / 4 : CHUNK_WORDS;
        chunk data;
        load_words(args, places[0], at, words, &data);
        if (step->sources > 1)
            fold_sources(args, places, step->sources, at, words, &data);
        for (int32_t target = 0; target < step->targets; target++)
            store_words(args, places[step->sources + target], at, words, &data);
    }
}

DEVICE int packets_have_come(const plan_arguments *args, const plan_step *step)
{
    int32_t patience = args->patience;
    for (int32_t source = 0; source < step->sources; source++) {
        plan_place place = args->places[step->first_place + source];
        for (int64_t i = THREAD_INDEX; place.area == AREA_PACKETS && i < step->amount / PACKET_DATA;
             i += BLOCK_THREADS)
            while (SYSTEM_LOAD(packet_at(args, place, 0) + i) >> 32 != args->flag)
                if (--patience < 0)
                    return 0;
    }
    return 1;
}

/* For one thread. Returns whether the step is done. */
DEVICE int run_counter_step(const plan_arguments *args, const plan_step *step)
{
    plan_place place = args->places[step->first_place];
    plan_counter *counter = (plan_counter *)(area_of(args, place) + place.offset * COUNTER_BYTES);
    if (step->kind == STEP_POST) {
        SYSTEM_RELEASE();
        SYSTEM_ADD_ONE(&counter->posted);
        return 1;
    }
    for (int32_t patience = args->patience; patience >= 0; patience--) {
        uint64_t taken = SYSTEM_LOAD(&counter->taken), posted = SYSTEM_LOAD(&counter->posted);
        if (step->kind == STEP_AWAIT ? posted >= (uint64_t)step->amount
                                     : posted + step->amount > taken &&
                                           SYSTEM_SWAP_IF(&counter->taken, taken, taken + 1)) {
            SYSTEM_ACQUIRE();
            return 1;
        }
        PAUSE();
    }
    return 0;
}

ROOMY_KERNEL primuscomm_run_plan(plan_arguments args)
{
    BLOCK_SHARED int stalled;
    int32_t next = args.next[BLOCK_INDEX], end = args.ends[BLOCK_INDEX];
    if (THREAD_INDEX == 0)
        stalled = 0;
    for (; next < end; next++) {
        const plan_step *step = &args.steps[next];
        /* Every step is followed by what a plan calls a nop. */
        block_barrier();
        if (step->kind == STEP_MOVE
                ? !packets_have_come(&args, step)
                : THREAD_INDEX == 0 && step->kind != STEP_FLUSH && !run_counter_step(&args, step))
            stalled = 1;
        block_barrier();
        if (stalled)
            break;
        if (step->kind == STEP_MOVE)
            run_move(&args, step);
    }
    if (THREAD_INDEX == 0)
        args.next[BLOCK_INDEX] = next;
}
