/* The memory that a host's ranks share: a board for each rank, and a ring for each ordered pair. */
#pragma once

#include "group.h"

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

/* All ranks call it. */
primuscomm_status comm_shm_open(primuscomm_group *group);
void comm_shm_close(primuscomm_group *group);
/* All ranks call it. It maps `memory->bytes` of zeros that the host's ranks share. */
primuscomm_status comm_shm_map(primuscomm_group *group, comm_buffer *memory,
                               primuscomm_status (*meet)(primuscomm_group *));
void comm_shm_unmap(comm_buffer *memory);

/* How far a transfer has come. */
typedef struct {
    size_t moved;
    bool begun, done;
    void *request; /* UCX's */
} comm_progress;

/* Moves what can be moved without a wait, and sets `moved` if there was any. */
primuscomm_status comm_ring_advance(primuscomm_group *group, const primuscomm_transfer *transfer,
                                    uint32_t signature, comm_progress *progress, bool *moved);
/* For a message that is not the one that was expected. */
primuscomm_status comm_check_message(const primuscomm_group *group,
                                     const primuscomm_transfer *transfer, bool same_call,
                                     size_t bytes);
