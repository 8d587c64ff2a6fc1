/* Turns a plan's sum into an average. */
#pragma once

#include "arithmetic.h"

#define DIVIDE_ELEMENT(name, stored, wide, wrapping, widen, narrow)                                \
    case PRIMUSCOMM_##name:                                                                        \
        ((stored *)args.to)[at] =                                                                  \
            narrow(widen(((const stored *)args.from)[at]) / (wide)args.divisor);                   \
        break;

KERNEL primuscomm_average(average_arguments args)
{
    for (int64_t at = (int64_t)BLOCK_INDEX * BLOCK_THREADS + THREAD_INDEX; at < args.count;
         at += (int64_t)args.blocks * BLOCK_THREADS)
        switch (args.type) {
            FOR_EACH_TYPE(DIVIDE_ELEMENT)
        }
}
