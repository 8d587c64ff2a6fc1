/*
 * Sends and receives, side by side. The peers may make them in any order, so a block never waits
 * for one: it sweeps over all, on all its channels, and moves a piece of each that can move.
 */
#pragma once

#include "channel.h"
#include "copy.h"

enum { MOST_STRIPES = MOST_TRANSFERS * MOST_CHANNELS };

/* A stripe is one transfer's pieces on one channel. */
typedef struct {
    vote_cells votes;
    int32_t pieces_done[MOST_STRIPES];
    uint8_t can_move[MOST_STRIPES];
} exchange_storage;

typedef struct {
    channel channel;
    int32_t index; /* of the transfer */
    int64_t offset, bytes;
    int32_t is_over;
} stripe;

DEVICE stripe stripe_of(const exchange_arguments *args, const exchange_storage *shared,
                        int32_t number)
{
    stripe self;
    self.channel.mesh = &args->mesh;
    self.channel.number = BLOCK_INDEX + number / args->count * args->mesh.blocks;
    self.index = number % args->count;
    int64_t total = args->transfers[self.index].bytes;
    self.offset = ((int64_t)shared->pieces_done[number] * args->stripes + self.channel.number) *
                  args->mesh.slot_bytes;
    self.bytes = MINIMUM(total - self.offset, args->mesh.slot_bytes);
    /* An empty transfer still has its message. */
    self.is_over = self.offset >= MAXIMUM(total, 1);
    return self;
}

/* Messages between two ranks keep their order. */
DEVICE int has_its_turn(const exchange_arguments *args, const exchange_storage *shared,
                        int32_t number)
{
    int32_t first = number - number % args->count;
    for (int32_t earlier = args->transfers[number - first].after; earlier >= 0;
         earlier = args->transfers[earlier].after)
        if (!stripe_of(args, shared, first + earlier).is_over)
            return 0;
    return 1;
}

enum { CAN_MOVE = VOTE_ABORT - 1 };

/* Returns VOTE_OK if this thread's stripes are done, else an awaited peer + 1, CAN_MOVE or
 * VOTE_ABORT. */
DEVICE int32_t poll_stripes(const exchange_arguments *args, exchange_storage *shared,
                            const block_state *block, int32_t stripe_count)
{
    int32_t outcome = VOTE_OK;
    for (int32_t number = THREAD_INDEX; number < stripe_count; number += args->mesh.threads) {
        stripe self = stripe_of(args, shared, number);
        shared->can_move[number] = 0;
        if (self.is_over || !has_its_turn(args, shared, number))
            continue;
        int32_t peer = args->transfers[self.index].peer;
        int32_t state =
            args->transfers[self.index].sends
                ? poll_room(self.channel, peer)
                : poll_message(block, self.channel, peer, args->transfers[self.index].signature);
        shared->can_move[number] = state == VOTE_OK;
        outcome = MAXIMUM(outcome, state == VOTE_OK ? CAN_MOVE : state);
    }
    return outcome;
}

DEVICE void move_stripes(const exchange_arguments *args, exchange_storage *shared,
                         int32_t stripe_count)
{
    int32_t movable = 0;
    for (int32_t number = 0; number < stripe_count; number++)
        movable += shared->can_move[number];
    team workers = team_for(movable, args->mesh.threads);
    for (int32_t number = 0, seen = 0; number < stripe_count; number++) {
        if (!shared->can_move[number] || seen++ % workers.count != workers.number)
            continue;
        stripe self = stripe_of(args, shared, number);
        if (!self.bytes)
            continue;
        int32_t peer = args->transfers[self.index].peer, sends = args->transfers[self.index].sends;
        char *data = args->transfers[self.index].data + self.offset;
        copy_bytes(sends ? out_slots(self.channel)[peer] : data,
                   sends ? data : in_slots(self.channel)[peer], self.bytes, workers);
    }
    publishing_barrier();
    for (int32_t number = THREAD_INDEX; number < stripe_count; number += args->mesh.threads) {
        if (!shared->can_move[number])
            continue;
        stripe self = stripe_of(args, shared, number);
        int32_t peer = args->transfers[self.index].peer;
        if (args->transfers[self.index].sends)
            post_message(self.channel, peer, args->transfers[self.index].signature, self.bytes);
        else
            free_message(self.channel, peer);
        shared->pieces_done[number]++;
    }
    block_barrier();
}

MESH_KERNEL primuscomm_run_exchange(const exchange_arguments args)
{
    BLOCK_SHARED(exchange_storage, shared);
    int32_t channels = (args.mesh.channels - BLOCK_INDEX + args.mesh.blocks - 1) / args.mesh.blocks;
    int32_t stripe_count = channels * args.count;
    for (int32_t number = THREAD_INDEX; number < stripe_count; number += args.mesh.threads)
        shared->pieces_done[number] = 0;
    block_state block = block_begin(&shared->votes, args.mesh.watch);
    for (int polls = 1;; polls++) {
        int32_t state = block_max(&block, poll_stripes(&args, shared, &block, stripe_count));
        if (state == VOTE_OK || state >= CAN_MOVE) {
            report_wait(&block, -1);
            if (state != CAN_MOVE)
                return;
            move_stripes(&args, shared, stripe_count);
            polls = 0;
        } else if (polls >= QUICK_POLLS) {
            if (!keep_waiting(&block, state - 1))
                return;
            polls = 0;
        }
    }
}
