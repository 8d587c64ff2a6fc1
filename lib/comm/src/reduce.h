/*
 * The CPU's reductions, compiled once for each instruction set.
 *
 * The instruction set is chosen when the library loads. After that any thread may call these, and
 * they borrow their arrays only for the call.
 */
#pragma once

#include "../include/primuscomm.h"

typedef struct {
    primuscomm_type type;
    primuscomm_op op;
    int32_t divisor; /* of an average */
} comm_reduction;

/* Folds `sources` in their order into `to`, and `also` if that is not NULL. Either may be one of
 * the sources. */
typedef void comm_reducer(comm_reduction how, const void *const *sources, int source_count,
                          void *to, void *also, size_t count);

comm_reducer comm_reduce, comm_reduce_portable, comm_reduce_avx2, comm_reduce_avx512,
    comm_reduce_neon;

primuscomm_status comm_check_reduction(primuscomm_type type, primuscomm_op op);
