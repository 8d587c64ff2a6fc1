/*
 * Sends and receives, side by side. The peers may make them in any order, so a block never waits
 * for one: it sweeps over all, on all its channels, and moves a piece of each that can move.
 */
#pragma once

#include "channel.h"
#include "copy.h"

enum { MOST_STRANDS = MOST_TRANSFERS * MOST_CHANNELS };

/* A strand is one transfer's pieces on one channel. */
typedef struct {
    vote_cells votes;
    int32_t pieces_done[MOST_STRANDS];
    uint8_t can_move[MOST_STRANDS];
} exchange_storage;

typedef struct {
    channel channel;
    int32_t index; /* of the transfer */
    int64_t offset, bytes;
    int32_t is_over;
} strand;

DEVICE strand strand_of(const exchange_arguments *args, const exchange_storage *shared,
                        int32_t number)
{
    strand self;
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
        if (!strand_of(args, shared, first + earlier).is_over)
            return 0;
    return 1;
}

enum { CAN_MOVE = HOPELESS - 1 };

/* Gives FINE if this thread's strands are over, else an awaited peer + 1, CAN_MOVE or HOPELESS. */
DEVICE int32_t poll_strands(const exchange_arguments *args, exchange_storage *shared,
                            const block_state *block, int32_t strands)
{
    int32_t verdict = FINE;
    for (int32_t number = THREAD_INDEX; number < strands; number += args->mesh.threads) {
        strand self = strand_of(args, shared, number);
        shared->can_move[number] = 0;
        if (self.is_over || !has_its_turn(args, shared, number))
            continue;
        int32_t peer = args->transfers[self.index].peer;
        int32_t state =
            args->transfers[self.index].sends
                ? poll_room(self.channel, peer)
                : poll_message(block, self.channel, peer, args->transfers[self.index].signature);
        shared->can_move[number] = state == FINE;
        verdict = MAXIMUM(verdict, state == FINE ? CAN_MOVE : state);
    }
    return verdict;
}

DEVICE void move_strands(const exchange_arguments *args, exchange_storage *shared, int32_t strands)
{
    int32_t movable = 0;
    for (int32_t number = 0; number < strands; number++)
        movable += shared->can_move[number];
    team crew = team_for(movable, args->mesh.threads);
    for (int32_t number = 0, seen = 0; number < strands; number++) {
        if (!shared->can_move[number] || seen++ % crew.count != crew.number)
            continue;
        strand self = strand_of(args, shared, number);
        if (!self.bytes)
            continue;
        int32_t peer = args->transfers[self.index].peer, sends = args->transfers[self.index].sends;
        char *data = args->transfers[self.index].data + self.offset;
        copy_bytes(sends ? out_slots(self.channel)[peer] : data,
                   sends ? data : in_slots(self.channel)[peer], self.bytes, crew);
    }
    publishing_barrier();
    for (int32_t number = THREAD_INDEX; number < strands; number += args->mesh.threads) {
        if (!shared->can_move[number])
            continue;
        strand self = strand_of(args, shared, number);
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
    int32_t strands = channels * args.count;
    for (int32_t number = THREAD_INDEX; number < strands; number += args.mesh.threads)
        shared->pieces_done[number] = 0;
    block_state block = block_begin(&shared->votes, args.mesh.watch);
    for (int polls = 1;; polls++) {
        int32_t state = block_max(&block, poll_strands(&args, shared, &block, strands));
        if (state == FINE || state >= CAN_MOVE) {
            show_wait(&block, -1);
            if (state != CAN_MOVE)
                return;
            move_strands(&args, shared, strands);
            polls = 0;
        } else if (polls >= QUICK_POLLS) {
            if (!keep_waiting(&block, state - 1))
                return;
            polls = 0;
        }
    }
}
