/*
 * The device's part of a mesh, which joins each pair of ranks by several channels. A channel is a
 * queue of two slots in each direction.
 *
 * The group's GPU state owns all of this memory. The host sets it up once, and after that only the
 * kernels and the proxy change it.
 */
#pragma once

#include <stdint.h>

enum { MOST_CHANNELS = 32, MOST_BLOCKS = 32, MESH_THREADS = 512, SLOTS = 2 };

/* The flags that one rank writes for another on one channel. Each word has one writer and one
 * reader. */
typedef struct __attribute__((aligned(64))) {
    uint64_t filled[SLOTS]; /* see FLAG_OF */
    uint64_t freed;         /* how many of the reader's own messages have been used up */
} channel_flags;

/* Messages count from 0, so fresh memory announces none. */
#define FLAG_OF(number, signature, bytes)                                                          \
    ((uint64_t)(uint8_t)((number) + 1) << 56 | (uint64_t)((signature)&0xffffff) << 32 | (bytes))
#define FLAG_ANNOUNCES(flag, number) ((flag) >> 56 == (uint8_t)((number) + 1))
#define FLAG_AGREES(flag, signature) ((((flag) >> 32 ^ (signature)) & 0xffffff) == 0)
#define FLAG_BYTES(flag) ((uint32_t)(flag))

/* Each array is by channel, then slot. For a rank that this GPU cannot map, all are the proxy's. */
typedef struct {
    char *out, *in;
    channel_flags *flags_out, *flags_in;
    char *staging;    /* for a dispatch: where this host has the peer's tokens */
    int32_t host;     /* equal for ranks that map each other's memory */
    uint8_t sends;    /* whether this rank posts to the peer in each round */
    uint8_t receives; /* whether the peer posts to this rank */
    uint8_t remote;   /* whether the proxy carries that */
} mesh_link;

typedef enum {
    FAULT_NONE,
    FAULT_STOPPED,
    FAULT_MISMATCH,
    FAULT_OVERFLOW,
    FAULT_OPEN_CALL
} fault_kind;

/* In pinned host memory. Kernels touch it only in a long wait, or when they fail. */
typedef struct {
    uint64_t stop;
    uint64_t fault;              /* its kind << 32, and the peer */
    uint64_t waits[MOST_BLOCKS]; /* a serial number << 32, and the awaited peer + 1, or 0 */
} watchdog_words;

/* A channel's own count of messages, and the slots that it holds now. */
typedef struct {
    uint64_t *sent, *received; /* [channels, ranks], as are the next two */
    char **out_slots, **in_slots;
    uint64_t *is_open; /* by channel: a call has sent, and has yet to receive */
} mesh_cursors;

typedef struct {
    const mesh_link *links;
    mesh_cursors cursors;
    watchdog_words *watch;
    int32_t rank, ranks;
    int32_t slot_bytes;
    int32_t channels;        /* that this call uses */
    int32_t blocks, threads; /* of this launch; block b serves the channels b, b + blocks, ... */
    uint32_t signature;      /* the same on ranks that make the same call */
} mesh_view;
