/*
 * The interpreter of plans. One block of the GPU may run several of the plan's, each as far as it
 * can go without a wait, so a plan works with any number of SMs.
 */
#pragma once

#include "channel.h"
#include "fold.h"

/* Runs are told apart by their epoch, which is the packets' flag and chooses a set of counters. */
DEVICE char *counter_offset(char *address, const plan_arguments *args, uint32_t epoch)
{
    return address + (int64_t)(epoch % 2) * args->counter_set_bytes;
}

/* A barrier. After it, all ranks have their input in place and have finished the previous run.
 * Until then a slow rank may still post to that run's counters, which is why there are two sets. */
MESH_KERNEL primuscomm_start_plan(const plan_arguments args)
{
    BLOCK_SHARED(vote_cells, votes);
    uint32_t epoch = NEXT_EPOCH(*args.epoch);
    block_state block = block_begin(votes, args.mesh.watch);
    if (THREAD_INDEX == 0)
        *args.epoch = epoch;
    for (int64_t i = THREAD_INDEX; i < args.counter_count; i += args.mesh.threads) {
        plan_counter *counter =
            (plan_counter *)counter_offset(args.counters + i * COUNTER_BYTES, &args, epoch);
        counter->posted = counter->taken = 0;
    }
    channel first = {&args.mesh, 0};
    if (!await_room(&block, first))
        return;
    post_to_all(first, ALL_PEERS, 0);
    if (await_messages(&block, first, ALL_PEERS))
        free_all(first, ALL_PEERS);
}

DEVICE int packets_have_come(const plan_arguments *args, const plan_step *step, uint32_t epoch)
{
    int polls = 0;
    for (int32_t source = 0; source < step->sources; source++) {
        const char *start = args->places[step->first_place + source];
        for (int64_t i = THREAD_INDEX; has_packets(start) && i < step->amount / PACKET_DATA;
             i += args->mesh.threads)
            while (SYSTEM_LOAD(packets_at(start, 0) + i) >> 32 != epoch)
                if (++polls >= QUICK_POLLS)
                    return 0;
    }
    return 1;
}

/* For one thread. Returns whether the step is done. */
DEVICE int run_counter_step(const plan_arguments *args, const plan_step *step, uint32_t epoch)
{
    plan_counter *counter =
        (plan_counter *)counter_offset(args->places[step->first_place], args, epoch);
    if (step->kind == STEP_POST) {
        ADD_RELEASE(&counter->posted);
        return 1;
    }
    for (int polls = 0; polls < QUICK_POLLS; polls++) {
        uint64_t taken = SYSTEM_LOAD(&counter->taken), posted = LOAD_ACQUIRE(&counter->posted);
        if (step->kind == STEP_AWAIT ? posted >= (uint64_t)step->amount
                                     : posted + step->amount > taken &&
                                           SYSTEM_SWAP_IF(&counter->taken, taken, taken + 1))
            return 1;
    }
    return 0;
}

DEVICE void run_move(const plan_arguments *args, const plan_step *step, uint32_t epoch)
{
    char *const *places = args->places + step->first_place;
    if (step->sources == 1 && step->targets == 1 && !has_packets(places[0]) &&
        !has_packets(places[1])) {
        copy_bytes(places[1], places[0], step->amount, whole_block(args->mesh.threads));
        return;
    }
    folding how = {args->type, args->op, 1, 1, epoch};
    operands sources = {places, NULL, step->sources};
    operands targets = {places + step->sources, NULL, step->targets};
    fold_arrays(&how, &sources, &targets, step->amount, args->mesh.threads);
}

/* Gives the step at which the plan's block has stopped. */
DEVICE int32_t run_steps(block_state *block, const plan_arguments *args, int32_t next, int32_t end,
                         uint32_t epoch)
{
    for (; next < end; next++) {
        const plan_step *step = &args->steps[next];
        int stalls = step->kind == STEP_MOVE ? !packets_have_come(args, step, epoch)
                                             : THREAD_INDEX == 0 && step->kind != STEP_FLUSH &&
                                                   !run_counter_step(args, step, epoch);
        if (block_max(block, stalls))
            break;
        if (step->kind != STEP_MOVE)
            continue;
        run_move(args, step, epoch);
        /* A block barrier follows every step, so a plan's `nop` needs no step of its own. */
        publishing_barrier();
    }
    return next;
}

typedef struct {
    vote_cells votes;
    int32_t next[PLAN_BLOCKS];
} plan_storage;

PLAN_KERNEL primuscomm_run_plan(const plan_arguments args)
{
    BLOCK_SHARED(plan_storage, shared);
    uint32_t epoch = *args.epoch;
    for (int32_t i = THREAD_INDEX; i < args.plan_blocks; i += args.mesh.threads)
        shared->next[i] = i ? args.ends[i - 1] : 0;
    block_state block = block_begin(&shared->votes, args.mesh.watch);
    for (int32_t awaited = 0; awaited >= 0;) {
        int moved = 0;
        awaited = -1;
        for (int32_t i = BLOCK_INDEX; i < args.plan_blocks; i += args.mesh.blocks) {
            int32_t before = shared->next[i];
            int32_t next = run_steps(&block, &args, before, args.ends[i], epoch);
            if (next != before && THREAD_INDEX == 0)
                shared->next[i] = next;
            moved |= next != before;
            awaited = next < args.ends[i] ? args.peers[next] : awaited;
        }
        if (moved || awaited < 0) {
            report_wait(&block, -1);
            block_barrier();
        } else if (!keep_waiting(&block, awaited)) {
            return;
        }
    }
}
