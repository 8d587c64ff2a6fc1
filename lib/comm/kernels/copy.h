/* A team's copy of any bytes, in the widest accesses that their alignment allows. */
#pragma once

#include "block.h"
#include "chunk.h"

DEVICE void copy_chunks(chunk *to, const chunk *from, int64_t count, team crew)
{
    for (int64_t first = crew.lane; first < count; first += (int64_t)LOADS_IN_FLIGHT * crew.width) {
        chunk data[LOADS_IN_FLIGHT] = {{{0}}};
        UNROLL
        for (int64_t i = 0; i < LOADS_IN_FLIGHT; i++)
            if (first + i * crew.width < count)
                copy_chunk(&data[i], &from[first + i * crew.width]);
        UNROLL
        for (int64_t i = 0; i < LOADS_IN_FLIGHT; i++)
            if (first + i * crew.width < count)
                copy_chunk(&to[first + i * crew.width], &data[i]);
    }
}

DEVICE void copy_bytes(char *to, const char *from, int64_t bytes, team crew)
{
    uintptr_t bits = (uintptr_t)to | (uintptr_t)from;
    int64_t done = 0;
    if (bits % CHUNK_BYTES == 0) {
        done = bytes / CHUNK_BYTES * CHUNK_BYTES;
        copy_chunks((chunk *)to, (const chunk *)from, bytes / CHUNK_BYTES, crew);
    } else if (bits % sizeof(four_bytes) == 0) {
        done = bytes / 4 * 4;
        ROLLED
        for (int64_t i = crew.lane; i < bytes / 4; i += crew.width)
            ((four_bytes *)to)[i] = ((const four_bytes *)from)[i];
    }
    ROLLED
    for (int64_t i = done + crew.lane; i < bytes; i += crew.width)
        to[i] = from[i];
}
