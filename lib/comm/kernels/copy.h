/* A team's copy of any bytes, in the widest accesses that their alignment allows. */
#pragma once

#include "block.h"
#include "chunk.h"

DEVICE void copy_chunks(chunk *to, const chunk *from, int64_t count, team workers)
{
    for (int64_t first = workers.lane; first < count;
         first += (int64_t)LOADS_IN_FLIGHT * workers.width) {
        chunk data[LOADS_IN_FLIGHT] = {{{0}}};
        UNROLL
        for (int64_t i = 0; i < LOADS_IN_FLIGHT; i++)
            if (first + i * workers.width < count)
                copy_chunk(&data[i], &from[first + i * workers.width]);
        UNROLL
        for (int64_t i = 0; i < LOADS_IN_FLIGHT; i++)
            if (first + i * workers.width < count)
                copy_chunk(&to[first + i * workers.width], &data[i]);
    }
}

DEVICE void copy_bytes(char *to, const char *from, int64_t bytes, team workers)
{
    uintptr_t bits = (uintptr_t)to | (uintptr_t)from;
    int64_t done = 0;
    if (bits % CHUNK_BYTES == 0) {
        done = bytes / CHUNK_BYTES * CHUNK_BYTES;
        copy_chunks((chunk *)to, (const chunk *)from, bytes / CHUNK_BYTES, workers);
    } else if (bits % sizeof(four_bytes) == 0) {
        done = bytes / 4 * 4;
        ROLLED
        for (int64_t i = workers.lane; i < bytes / 4; i += workers.width)
            ((four_bytes *)to)[i] = ((const four_bytes *)from)[i];
    }
    ROLLED
    for (int64_t i = done + workers.lane; i < bytes; i += workers.width)
        to[i] = from[i];
}
