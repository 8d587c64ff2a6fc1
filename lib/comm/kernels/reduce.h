/* One element for each thread, folded in the order of ranks. */
#pragma once

#include "arithmetic.h"

DEVICE const char *elements_of(const reduce_arguments *args, int32_t rank)
{
    return rank == args->rank ? args->own : args->others + rank * args->stride;
}

#define REDUCE_ELEMENT(name, stored, wide, wrapping, widen, narrow)                                \
    case PRIMUSCOMM_##name: {                                                                      \
        wide value = widen(((const stored *)elements_of(args, 0))[at]);                            \
        for (int32_t rank = 1; rank < args->ranks; rank++)                                         \
            value = fold_##name(args->op, value,                                                   \
                                widen(((const stored *)elements_of(args, rank))[at]));             \
        value = args->op == PRIMUSCOMM_AVERAGE ? value / (wide)args->divisor : value;              \
        ((stored *)args->to)[at] = narrow(value);                                                  \
        break;                                                                                     \
    }

DEVICE void reduce_element(const reduce_arguments *args, int64_t at)
{
    switch (args->type) {
        FOR_EACH_TYPE(REDUCE_ELEMENT)
    }
}

KERNEL primuscomm_reduce_ranks(reduce_arguments args)
{
    for (int64_t at = (int64_t)BLOCK_INDEX * BLOCK_THREADS + THREAD_INDEX; at < args.count;
         at += (int64_t)args.blocks * BLOCK_THREADS)
        reduce_element(&args, at);
}
