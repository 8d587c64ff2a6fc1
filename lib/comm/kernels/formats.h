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

DEVICE float f16_to_float(uint16_t narrow)
{
    uint32_t exponent = narrow & 0x7c00U, shifted = (narrow & 0x7fffU) << 13;
    float_bits normal, tiny;
    normal.bits = shifted + (exponent == 0x7c00U ? 224U << 23 : 112U << 23);
    tiny.value = (float)(narrow & 0x3ff) * 0x1p-24F;
    normal.bits = (exponent ? normal.bits : tiny.bits) | (narrow & 0x8000U) << 16;
    return normal.value;
}

/* The exponent and mantissa of a finite magnitude in a narrower format, rounded to nearest even. */
DEVICE uint32_t narrow_magnitude(uint32_t magnitude, uint32_t mantissa_bits, uint32_t bias)
{
    uint32_t dropped = 23 - mantissa_bits;
    uint32_t rounded = magnitude + (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
    /* Adding a large number makes the float unit round a subnormal at the right bit. */
    float_bits large, sum;
    large.bits = (128 - bias + dropped) << 23;
    sum.bits = magnitude;
    sum.value += large.value;
    return magnitude < (128 - bias) << 23 ? sum.bits - large.bits
                                          : (rounded - ((127 - bias) << 23)) >> dropped;
}

DEVICE uint16_t f16_from_float(float value)
{
    float_bits wide;
    wide.value = value;
    uint32_t magnitude = wide.bits & 0x7fffffffU, narrow = narrow_magnitude(magnitude, 10, 15);
    narrow = (narrow < 0x7c00U ? narrow : 0x7c00U) | (wide.bits >> 16 & 0x8000U);
    return (uint16_t)(magnitude > 0x7f800000U ? 0x7e00U : narrow);
}

/* It saturates. e4m3fnuz has no negative zero, whose bits are its NaN. */
DEVICE uint8_t fp8_from_float(float value, primuscomm_fp8_format format)
{
    int fnuz = format == PRIMUSCOMM_E4M3FNUZ;
    float_bits wide;
    wide.value = value;
    uint32_t magnitude = wide.bits & 0x7fffffffU, largest = fnuz ? 0x7f : 0x7e;
    if (magnitude > 0x7f800000U)
        return fnuz ? 0x80 : 0x7f;
    uint32_t narrow = narrow_magnitude(magnitude, 3, fnuz ? 8 : 7);
    narrow = narrow < largest ? narrow : largest;
    return (uint8_t)(fnuz && !narrow ? 0 : narrow | (wide.bits >> 24 & 0x80U));
}

typedef struct {
    float factor; /* for the values */
    float stored; /* its inverse */
} fp8_scale;

DEVICE fp8_scale fp8_scale_for(float largest_magnitude, const primuscomm_fp8_shape *shape)
{
    float range = shape->format == PRIMUSCOMM_E4M3FNUZ ? 240.0F : 448.0F;
    float amax = largest_magnitude > 1e-4F ? largest_magnitude : 1e-4F;
    float_bits stored;
    stored.value = amax / range;
    if (shape->round_scale)
        stored.bits = (stored.bits + 0x7fffffU) & 0x7f800000U;
    fp8_scale scale = {shape->round_scale ? 1.0F / stored.value : range / amax, stored.value};
    return scale;
}
