/* Slots come from prefix sums, not atomics, so their order never depends on scheduling. */
#pragma once

#include "dialect.h"

enum { SCAN_GROUP = 16, SCAN_GROUPS = BLOCK_THREADS / SCAN_GROUP };

typedef struct {
    int32_t values[BLOCK_THREADS];
    int32_t group_sums[SCAN_GROUPS];
} scan_storage;

typedef struct {
    int32_t before; /* the sum over lower threads */
    int32_t total;
} scan_result;

/* Every thread of the block must call this. */
DEVICE scan_result block_scan(scan_storage *shared, int32_t value)
{
    int thread = THREAD_INDEX;
    shared->values[thread] = value;
    block_barrier();
    if (thread < SCAN_GROUPS) {
        int32_t sum = 0;
        for (int i = thread * SCAN_GROUP; i < (thread + 1) * SCAN_GROUP; i++) {
            int32_t next = shared->values[i];
            shared->values[i] = sum;
            sum += next;
        }
        shared->group_sums[thread] = sum;
    }
    block_barrier();
    /* No barrier is needed after this: the next scan's first one guards group_sums. */
    scan_result result = {shared->values[thread], 0};
    for (int group = 0; group < SCAN_GROUPS; group++) {
        int32_t sum = shared->group_sums[group];
        result.before += group < thread / SCAN_GROUP ? sum : 0;
        result.total += sum;
    }
    return result;
}

typedef struct {
    int is_rank;
    int32_t index;
    int32_t first_expert;
    int32_t expert_count;
    int32_t *counts; /* of all destinations of this kind */
} destination;

DEVICE destination block_destination(const layout_arguments *args)
{
    destination to;
    to.is_rank = BLOCK_INDEX < args->routing.ranks;
    to.index = to.is_rank ? BLOCK_INDEX : BLOCK_INDEX - args->routing.ranks;
    to.expert_count = to.is_rank ? args->routing.experts / args->routing.ranks : 1;
    to.first_expert = to.index * to.expert_count;
    to.counts = to.is_rank ? args->layout.tokens_per_rank : args->layout.tokens_per_expert;
    return to;
}

DEVICE int32_t copies_sent(const primuscomm_routing *routing, destination to, int64_t token)
{
    int32_t hits = 0;
    for (int32_t k = 0; k < routing->topk; k++) {
        uint64_t expert = (uint64_t)routing->topk_idx[token * routing->topk + k];
        hits += expert - (uint64_t)to.first_expert < (uint64_t)to.expert_count;
    }
    return to.is_rank ? hits > 0 : hits;
}

KERNEL primuscomm_count_tokens(layout_arguments args)
{
    BLOCK_SHARED(scan_storage, shared);
    destination to = block_destination(&args);
    int32_t copies = 0;
    for (int64_t token = THREAD_INDEX; token < args.routing.tokens; token += BLOCK_THREADS)
        copies += copies_sent(&args.routing, to, token);
    int32_t total = block_scan(shared, copies).total;
    if (THREAD_INDEX == 0)
        to.counts[to.index] = total;
}

DEVICE void place_in_rank(const layout_arguments *args, int32_t rank, int64_t token, int32_t slot,
                          int32_t first_row)
{
    int64_t at = token * args->routing.ranks + rank;
    args->layout.is_token_in_rank[at] = slot >= 0;
    args->layout.rank_slots[at] = slot;
    args->layout.rank_rows[at] = slot >= 0 ? first_row + slot : -1;
}

DEVICE void place_in_expert(const layout_arguments *args, int32_t expert, int64_t token,
                            int32_t slot, int32_t first_row)
{
    for (int64_t at = token * args->routing.topk; at < (token + 1) * args->routing.topk; at++) {
        int64_t chosen = args->routing.topk_idx[at];
        if (chosen == expert) {
            args->layout.expert_slots[at] = slot;
            args->layout.expert_rows[at] = first_row + slot;
            slot++;
        } else if (expert == 0 && (chosen < 0 || chosen >= args->routing.experts)) {
            /* These entries belong to no block, so the first expert's takes them. */
            args->layout.expert_slots[at] = -1;
            args->layout.expert_rows[at] = -1;
        }
    }
}

/* Runs after primuscomm_count_tokens, whose counts say where each destination's rows begin. */
KERNEL primuscomm_assign_slots(layout_arguments args)
{
    BLOCK_SHARED(scan_storage, shared);
    destination to = block_destination(&args);
    int32_t earlier_rows = 0;
    for (int64_t other = THREAD_INDEX; other < to.index; other += BLOCK_THREADS)
        earlier_rows += to.counts[other];
    int32_t first_row = block_scan(shared, earlier_rows).total;

    int32_t slots_taken = 0;
    for (int64_t tile = 0; tile < args.routing.tokens; tile += BLOCK_THREADS) {
        int64_t token = tile + THREAD_INDEX;
        int32_t copies = token < args.routing.tokens ? copies_sent(&args.routing, to, token) : 0;
        scan_result scan = block_scan(shared, copies);
        int32_t slot = slots_taken + scan.before;
        slots_taken += scan.total;
        if (token >= args.routing.tokens)
            continue;
        if (to.is_rank)
            place_in_rank(&args, to.index, token, copies ? slot : -1, first_row);
        else if (copies || to.index == 0)
            place_in_expert(&args, to.index, token, slot, first_row);
    }
}
