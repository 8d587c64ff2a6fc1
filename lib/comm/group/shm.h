/*
 * The memory that a host's ranks share: two slots for each rank, which shm_collectives.c uses, and
 * a ring buffer for each ordered pair of ranks.
 *
 * The group owns its comm_shm. Only a slot's own rank writes its flags, and a ring has one writer
 * and one reader. Whoever calls comm_shm_map also calls comm_shm_unmap.
 */
#pragma once

#include "transport.h"

enum { CACHE_LINE = 64, SHM_INLINE_BYTES = 48, SHM_SLOT_BYTES = 256 << 10 };

/* `ready` and `reduced` hold the number of the round whose input, or whose share of the result, has
 * been written. Small data go into `inline_data`, on the same cache line as `ready`. */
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
    uint32_t round;     /* counts the uses of the slots */
} comm_shm;

/* All ranks call it. It maps `memory->bytes` of zeros that the host's ranks share. */
primuscomm_status comm_shm_map(primuscomm_group *group, comm_buffer *memory,
                               primuscomm_status (*barrier)(primuscomm_group *));
void comm_shm_unmap(comm_buffer *memory);
