/* The widest load and store. */
#pragma once

#include "formats.h"

enum { CHUNK_BYTES = 16, CHUNK_WORDS = 4, CHUNK_ELEMENTS = 8 };

typedef struct __attribute__((aligned(CHUNK_BYTES), may_alias)) {
    uint32_t words[CHUNK_WORDS];
} chunk;

DEVICE float chunk_element(const chunk *data, int index)
{
    return bf16_to_float((primuscomm_bf16)(data->words[index / 2] >> (index % 2 * 16)));
}
