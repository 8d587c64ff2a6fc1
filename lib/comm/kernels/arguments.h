/*
 * The arguments of the kernels, which the host code shares.
 *
 * Each kernel takes one of these structs by value. Its pointers are borrowed: their memory must
 * stay allocated until the kernel has run, or as long as a graph that holds the kernel may be
 * launched.
 */
#pragma once

#include "../include/primuscomm.h"
#include "mesh_state.h"
#include "plan_step.h"

enum { BLOCK_THREADS = 256 };

/* One block per destination: first the ranks, then the experts. */
typedef struct {
    primuscomm_routing routing;
    primuscomm_layout layout;
} layout_arguments;

/* Block b takes the tokens b, b + blocks, and so on. */
typedef struct {
    primuscomm_row_table table;
    primuscomm_row_sum sum;
    char *packed; /* without first_rows, a slot is a row of this array */
    char *tokens;
    int64_t row_bytes;
    int32_t packed_rows;
    int32_t aligned; /* all rows and arrays, to 16 bytes */
    int32_t blocks;
} row_arguments;

enum { FP8_GROUP = 128, FP8_GROUPS_PER_BLOCK = 64 };

typedef struct {
    primuscomm_fp8_shape shape;
    const primuscomm_bf16 *tokens;
    uint8_t *values;
    float *scales;
    int64_t value_stride, scale_stride; /* from one token to the next, in elements */
    int32_t blocks;
} fp8_arguments;

typedef struct {
    int64_t *experts;
    float *weights;
    int64_t count;
    int32_t first_expert, expert_count;
    int32_t blocks;
} localize_arguments;

typedef struct {
    const char *from;
    char *to;
    int64_t count;
    int32_t divisor;
    primuscomm_type type;
    int32_t blocks;
} average_arguments;

enum { EVERY_RANK = -1 };

/* Rank r's share of an array of `bytes` starts at r * share. */
typedef struct {
    mesh_view mesh;
    const char *from;
    char *to;
    int64_t bytes, share, piece;
    int64_t from_stride; /* `share`, or 0 if all ranks get the same part */
    int32_t shots;
    int32_t merges;    /* the first shot's messages become one, and are not placed side by side */
    int32_t source;    /* the one rank that has data, or EVERY_RANK, whose data is folded */
    int32_t recipient; /* of the second shot, or EVERY_RANK */
    primuscomm_type type;
    primuscomm_op op;
} collective_arguments;

/* A kernel's arguments have 4 KiB. */
enum { MOST_TRANSFERS = 120 };

typedef struct {
    char *data;
    int64_t bytes;
    uint32_t signature;
    int16_t peer, sends;
    int16_t after; /* the transfer before it to or from the same peer, or -1 */
} device_transfer;

typedef struct {
    mesh_view mesh;
    int32_t stripes; /* piece p of a transfer takes the channel p % stripes */
    int32_t count;
    device_transfer transfers[MOST_TRANSFERS];
} exchange_arguments;

enum { MOST_DESTINATIONS = 4096, MOST_PICKS = 1024, MOST_ARRAYS = PRIMUSCOMM_EP_ARRAYS + 1 };
enum { PHASE_SEND = 1, PHASE_RECEIVE = 2 };

/* A destination is a rank or an expert, and a bin is one of this rank's own. A dispatch writes the
 * last three arrays, and a combine reads them. */
typedef struct {
    const int32_t *slots;        /* [tokens, fanout] */
    const int64_t *destinations; /* NULL: copy j goes to rank j */
    int32_t tokens, fanout;
    int32_t bins, bin_rows;
    int64_t *ranges;
    int32_t *sources;
    int32_t *most_tokens;
} token_route;

typedef struct {
    int32_t tokens, records;
    int32_t padding[2];
} tile_head;

typedef struct {
    const char *from;
    char *to;
    int32_t row_bytes, offset; /* in a record */
} dispatched_array;

typedef struct {
    mesh_view mesh;
    token_route route;
    const int32_t *counts; /* of this rank's tokens, by destination */
    int32_t *totals;
    dispatched_array arrays[MOST_ARRAYS];
    int32_t array_count;
    int32_t casts; /* the first array is cast on its way, and the second is its scales */
    primuscomm_fp8_shape fp8;
    int32_t head_bytes, record_bytes, tile;
    int32_t spans_hosts, phases;
} dispatch_arguments;

typedef struct {
    mesh_view mesh;
    token_route route;
    primuscomm_row_sum sum;
    const char *received;
    char *tokens;
    int32_t head_bytes, row_bytes, tile;
    int32_t most_rows; /* of a message */
    int32_t aligned, phases;
} combine_arguments;

enum { PLAN_THREADS = 1024 };

/* Marks the address of packets. A plan's places are aligned to four bytes. */
enum { PACKET_BIT = 1 };

typedef struct {
    mesh_view mesh;
    const plan_step *steps;
    char *const *places;
    const int32_t *peers; /* whom each step may wait for */
    const int32_t *ends;  /* of each block's steps */
    uint32_t *epoch;
    char *counters; /* this rank's first set */
    int32_t counter_set_bytes, counter_count, plan_blocks;
    primuscomm_type type;
    primuscomm_op op;
} plan_arguments;

/* X(name, arguments, the most threads of a block) */
#define FOR_EACH_KERNEL(X)                                                                         \
    X(primuscomm_count_tokens, layout_arguments, BLOCK_THREADS)                                    \
    X(primuscomm_assign_slots, layout_arguments, BLOCK_THREADS)                                    \
    X(primuscomm_scatter_rows, row_arguments, BLOCK_THREADS)                                       \
    X(primuscomm_gather_rows, row_arguments, BLOCK_THREADS)                                        \
    X(primuscomm_cast_fp8, fp8_arguments, BLOCK_THREADS)                                           \
    X(primuscomm_localize, localize_arguments, BLOCK_THREADS)                                      \
    X(primuscomm_average, average_arguments, BLOCK_THREADS)                                        \
    X(primuscomm_run_collective, collective_arguments, MESH_THREADS)                               \
    X(primuscomm_run_exchange, exchange_arguments, MESH_THREADS)                                   \
    X(primuscomm_run_dispatch, dispatch_arguments, MESH_THREADS)                                   \
    X(primuscomm_run_combine, combine_arguments, MESH_THREADS)                                     \
    X(primuscomm_start_plan, plan_arguments, MESH_THREADS)                                         \
    X(primuscomm_run_plan, plan_arguments, PLAN_THREADS)
