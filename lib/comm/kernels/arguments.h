/* What the host and the kernels agree on. Each kernel takes one of these structs by value. */
#pragma once

#include "../include/primuscomm.h"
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
    int32_t blocks;
} fp8_arguments;

typedef struct {
    int64_t *experts;
    float *weights;
    int64_t count;
    int32_t first_expert, expert_count;
    int32_t blocks;
} localize_arguments;

/* Rank r's elements lie at others + r * stride, except for this rank's own. An average is over
 * `divisor`. */
typedef struct {
    const char *others, *own;
    char *to;
    int64_t stride, count;
    int32_t rank, ranks, divisor;
    primuscomm_type type;
    primuscomm_op op;
    int32_t blocks;
} reduce_arguments;

/* Block b runs the steps from next[b] up to ends[b], and moves next[b] on as far as it gets. */
typedef struct {
    const plan_step *steps;
    const plan_place *places;
    char *const *areas; /* [ranks, AREA_KINDS] */
    const int32_t *ends;
    int32_t *next;
    uint32_t flag;    /* that this launch's packets carry */
    int32_t patience; /* how often a block looks before it gives the wait back to the host */
    primuscomm_type type;
    primuscomm_op op;
} plan_arguments;

#define FOR_EACH_KERNEL(X)                                                                         \
    X(primuscomm_count_tokens, layout_arguments)                                                   \
    X(primuscomm_assign_slots, layout_arguments)                                                   \
    X(primuscomm_scatter_rows, row_arguments)                                                      \
    X(primuscomm_gather_rows, row_arguments)                                                       \
    X(primuscomm_cast_fp8, fp8_arguments)                                                          \
    X(primuscomm_localize, localize_arguments)                                                     \
    X(primuscomm_run_plan, plan_arguments)                                                         \
    X(primuscomm_reduce_ranks, reduce_arguments)
