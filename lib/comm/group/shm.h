/* The memory that a host's ranks share: a board for each rank, and a ring for each ordered pair. */
#pragma once

#include "transport.h"

enum { CACHE_LINE = 64, BOARD_NOTE_BYTES = 48, BOARD_BYTES = 256 << 10 };

/* A rank has two, which it uses in turns. A small message shares the stamp's cache line. */
typedef struct {
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t stamp;
    uint32_t signature;
    _Alignas(16) char note[BOARD_NOTE_BYTES];
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t second_stamp;
    _Alignas(4096) char data[BOARD_BYTES];
} comm_board;

/* Positions count all bytes that have ever passed. */
typedef struct {
    _Alignas(2 * CACHE_LINE) _Atomic int64_t written;
    _Alignas(2 * CACHE_LINE) _Atomic int64_t read;
    _Alignas(2 * CACHE_LINE) char data[];
} comm_ring;

typedef struct comm_shm {
    comm_board *boards;
    char *rings;
    comm_buffer memory;
    uint64_t mappings;
    int64_t ring_bytes; /* a power of two */
    uint32_t turn;      /* of the boards */
} comm_shm;

/* All ranks call it. It maps `memory->bytes` of zeros that the host's ranks share. */
primuscomm_status comm_shm_map(primuscomm_group *group, comm_buffer *memory,
                               primuscomm_status (*meet)(primuscomm_group *));
void comm_shm_unmap(comm_buffer *memory);
