/* The memory that a host's ranks share: a board for each rank, and a ring for each ordered pair. */
#pragma once

#include "transport.h"

enum { CACHE_LINE = 64, SHM_INLINE_BYTES = 48, SHM_SLOT_BYTES = 256 << 10 };

/* A rank has two, which it uses in turns. A small message shares the stamp's cache line. */
typedef struct {
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t ready;
    uint32_t signature;
    _Alignas(16) char inline_data[SHM_INLINE_BYTES];
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t reduced;
    _Alignas(4096) char data[SHM_SLOT_BYTES];
} comm_shm_slot;

/* Positions count all bytes that have ever passed. */
typedef struct {
    _Alignas(2 * CACHE_LINE) _Atomic int64_t written;
    _Alignas(2 * CACHE_LINE) _Atomic int64_t read;
    _Alignas(2 * CACHE_LINE) char data[];
} comm_ring;

typedef struct comm_shm {
    comm_shm_slot *slots;
    char *rings;
    comm_buffer memory;
    uint64_t mappings;
    int64_t ring_bytes; /* a power of two */
    uint32_t round;     /* of the boards */
} comm_shm;

/* All ranks call it. It maps `memory->bytes` of zeros that the host's ranks share. */
primuscomm_status comm_shm_map(primuscomm_group *group, comm_buffer *memory,
                               primuscomm_status (*barrier)(primuscomm_group *));
void comm_shm_unmap(comm_buffer *memory);
