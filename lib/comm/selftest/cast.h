/*
 * Checks that the GPU casts every bf16 value to the same bits as the CPU, in each format and with
 * each rounding.
 */
#pragma once

#include <primuscomm.h>
#include <stdbool.h>

/* Does the GPU cast every bf16 value to the CPU's bits, in each format and with each rounding? */
bool cast_matches(primuscomm_device *gpu, primuscomm_device *cpu);
