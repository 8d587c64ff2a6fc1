/* What the host and the kernels agree on. Each kernel takes one of these structs by value. */
#pragma once

#include "../include/primuscomm.h"

enum { BLOCK_THREADS = 256 };

/* One block per destination: first the ranks, then the experts. */
typedef struct {
    primuscomm_routing routing;
    primuscomm_layout layout;
} layout_arguments;

/* Block b takes the tokens b, b + blocks, and so on. */
typedef struct {
    primuscomm_row_map map;
    const primuscomm_bf16 *from;
    primuscomm_bf16 *to;
    const float *weights;
    int32_t blocks;
} row_arguments;

#define FOR_EACH_KERNEL(X)                                                                         \
    X(primuscomm_count_tokens, layout_arguments)                                                   \
    X(primuscomm_assign_slots, layout_arguments)                                                   \
    X(primuscomm_permute_bf16, row_arguments)                                                      \
    X(primuscomm_combine_bf16, row_arguments)
