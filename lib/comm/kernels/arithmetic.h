/* What a reduction does to each type, for the CPU's loops and the GPU's kernel alike. */
#pragma once

#include "formats.h"

#define AS_IT_IS(value) (value)

/* X(name, stored type, accumulator type, the accumulator's wrapping type, widen, narrow) */
#define FOR_EACH_TYPE(X)                                                                           \
    X(FLOAT32, float, float, float, AS_IT_IS, AS_IT_IS)                                            \
    X(FLOAT64, double, double, double, AS_IT_IS, AS_IT_IS)                                         \
    X(BFLOAT16, uint16_t, float, float, bf16_to_float, bf16_from_float)                            \
    X(FLOAT16, uint16_t, float, float, f16_to_float, f16_from_float)                               \
    X(INT8, int8_t, int32_t, uint32_t, (int32_t), (int8_t))                                        \
    X(UINT8, uint8_t, int32_t, uint32_t, (int32_t), (uint8_t))                                     \
    X(INT16, int16_t, int32_t, uint32_t, (int32_t), (int16_t))                                     \
    X(INT32, int32_t, int64_t, uint64_t, (int64_t), (int32_t))                                     \
    X(UINT32, uint32_t, int64_t, uint64_t, (int64_t), (uint32_t))                                  \
    X(INT64, int64_t, int64_t, uint64_t, AS_IT_IS, AS_IT_IS)                                       \
    X(UINT64, uint64_t, uint64_t, uint64_t, AS_IT_IS, AS_IT_IS)

#define DEFINE_FOLD(name, stored, wide, wrapping, widen, narrow)                                   \
    DEVICE wide fold_##name(primuscomm_op op, wide a, wide b)                                      \
    {                                                                                              \
        if (op == PRIMUSCOMM_MIN || op == PRIMUSCOMM_MAX)                                          \
            return ((a != a) | (op == PRIMUSCOMM_MIN ? a <= b : a >= b)) ? a : b;                  \
        return (wide)(op == PRIMUSCOMM_PRODUCT ? (wrapping)a * (wrapping)b                         \
                                               : (wrapping)a + (wrapping)b);                       \
    }
/* NOLINTNEXTLINE(misc-redundant-expression) */
FOR_EACH_TYPE(DEFINE_FOLD)
