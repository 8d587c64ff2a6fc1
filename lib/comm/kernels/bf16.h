/* Conversions in integer arithmetic, so that every backend gives the same bits. */
#pragma once

#include "dialect.h"

typedef union {
    float value;
    uint32_t bits;
} float_bits;

DEVICE float bf16_to_float(primuscomm_bf16 narrow)
{
    float_bits wide;
    wide.bits = (uint32_t)narrow << 16;
    return wide.value;
}

/* Rounds to nearest even. Hardware differs in the NaNs it makes, so all become one. */
DEVICE primuscomm_bf16 bf16_from_float(float value)
{
    float_bits wide;
    wide.value = value;
    if ((wide.bits & 0x7fffffffU) > 0x7f800000U)
        return 0x7fc0;
    return (primuscomm_bf16)((wide.bits + 0x7fffU + ((wide.bits >> 16) & 1U)) >> 16);
}
