/* The 16-byte chunk, which is the widest load and store of a GPU thread. */
#pragma once

#include "formats.h"

enum { CHUNK_BYTES = 16, CHUNK_WORDS = 4, CHUNK_ELEMENTS = 8 };
/* So many loads start before any is used, so that their latencies overlap. */
enum { LOADS_IN_FLIGHT = 4 };

typedef uint32_t __attribute__((may_alias)) four_bytes;

typedef struct __attribute__((aligned(CHUNK_BYTES), may_alias)) {
    uint32_t words[CHUNK_WORDS];
} chunk;

DEVICE void copy_chunk(chunk *to, const chunk *from)
{
#ifdef __HIP__
    /* As a struct, clang would keep it in scratch memory. */
    typedef uint32_t __attribute__((ext_vector_type(CHUNK_WORDS), may_alias)) vector;
    *(vector *)to = *(const vector *)from;
#else
    *to = *from;
#endif
}

DEVICE float chunk_element(const chunk *data, int index)
{
    return bf16_to_float((primuscomm_bf16)(data->words[index / 2] >> (index % 2 * 16)));
}
