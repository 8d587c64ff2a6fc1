/*
 * A seeded routing problem with all its arrays on one device. A failed call ends the program.
 *
 * A workload owns its arrays until workload_destroy, and borrows its device.
 */
#pragma once

#include <primuscomm.h>
#include <stdbool.h>

typedef struct {
    int32_t tokens, hidden, topk, experts, ranks;
    uint64_t seed;
} workload_shape;

typedef enum {
    TOPK_IDX,
    WEIGHTS,
    TOKENS,
    TOKENS_PER_RANK,
    TOKENS_PER_EXPERT,
    IS_TOKEN_IN_RANK,
    RANK_SLOTS,
    RANK_ROWS,
    EXPERT_SLOTS,
    EXPERT_ROWS,
    PACKED,
    COMBINED,
    ARRAY_COUNT
} workload_array;

/* DeepEP's normal mode (a copy per rank, no weights), and its low-latency mode. */
typedef enum { BY_RANK, BY_EXPERT } workload_mode;

typedef struct {
    primuscomm_device *device;
    workload_shape shape;
    void *arrays[ARRAY_COUNT];
    size_t bytes[ARRAY_COUNT];
} workload;

void must(primuscomm_status status);

/* About one index in eight is -1. Outputs start as a pattern, so that a missed write shows. */
workload workload_create(primuscomm_device *device, workload_shape shape);
void workload_destroy(workload *work);

primuscomm_routing workload_routing(const workload *work);
primuscomm_layout workload_layout(const workload *work);
primuscomm_row_map workload_map(const workload *work, workload_mode mode);

void workload_lay_out(const workload *work, workload_mode mode);
void workload_permute(const workload *work, workload_mode mode);
void workload_combine(const workload *work, workload_mode mode);
void workload_run(const workload *work, workload_mode mode);

/* The name of the first array whose bits differ, or NULL. `reference` must be on the CPU. */
const char *workload_difference(const workload *work, const workload *reference);

/* After a run on the CPU: is each token back, scaled by the sum of its weights? */
bool workload_round_trips(const workload *work, workload_mode mode);
