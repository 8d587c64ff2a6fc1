/*
 * Every collective is one or two shots for each piece of its arrays. In a shot each rank posts to
 * each, itself too, so a piece has been read in full before any of it is written: `to` may be
 * `from`.
 */
#pragma once

#include "channel.h"
#include "fold.h"

typedef struct {
    const collective_arguments *args;
    channel channel;
    int64_t offset; /* of the piece, in each share */
} piece;

/* The last shares of an array may be short, or empty. */
DEVICE int64_t piece_bytes(const piece *self, int64_t start)
{
    const collective_arguments *args = self->args;
    int64_t left = MINIMUM(args->share, args->bytes - start) - self->offset;
    return MAXIMUM(MINIMUM(left, args->piece), 0);
}

DEVICE int64_t sent_bytes(const piece *self, int32_t from, int32_t to)
{
    const collective_arguments *args = self->args;
    int is_sent = args->source == EVERY_RANK || args->source == from;
    return is_sent ? piece_bytes(self, args->from_stride * to) : 0;
}

DEVICE void send_parts(const piece *self)
{
    const collective_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    team workers = team_for(mesh->ranks, mesh->threads);
    for (int32_t n = workers.number; n < mesh->ranks; n += workers.count) {
        int32_t peer = nth_peer(self->channel, n);
        int64_t bytes = sent_bytes(self, mesh->rank, peer);
        if (bytes)
            copy_bytes(out_slots(self->channel)[peer],
                       args->from + args->from_stride * peer + self->offset, bytes, workers);
    }
    publishing_barrier();
    EACH_OWN_PEER(peer, mesh)
    post_message(self->channel, peer, mesh->signature, sent_bytes(self, mesh->rank, peer));
}

DEVICE void place_parts(const piece *self)
{
    const collective_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    team workers = team_for(mesh->ranks, mesh->threads);
    for (int32_t n = workers.number; n < mesh->ranks; n += workers.count) {
        int32_t peer = nth_peer(self->channel, n);
        int64_t bytes = piece_bytes(self, args->share * peer);
        if (bytes)
            copy_bytes(args->to + args->share * peer + self->offset, in_slots(self->channel)[peer],
                       bytes, workers);
    }
}

DEVICE int is_recipient(const collective_arguments *args, int32_t rank)
{
    return args->recipient == EVERY_RANK || args->recipient == rank;
}

/* Merges the first shot's messages into the result, or into the second shot's messages. */
DEVICE void merge_parts(const piece *self, int64_t bytes)
{
    const collective_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    operands sources = {in_slots(self->channel), NULL, mesh->ranks};
    operands targets = {NULL, NULL, 1};
    if (args->shots == 1) {
        targets.only = args->to + self->offset;
    } else {
        targets.list = out_slots(self->channel) + MAXIMUM(args->recipient, 0);
        targets.count = args->recipient == EVERY_RANK ? mesh->ranks : 1;
    }
    if (args->source == EVERY_RANK) {
        folding how = {args->type, args->op, mesh->ranks, 0, 0};
        fold_arrays(&how, &sources, &targets, bytes, mesh->threads);
        return;
    }
    team workers = team_for(targets.count, mesh->threads);
    for (int32_t n = workers.number; n < targets.count; n += workers.count)
        copy_bytes(operand(&targets, n), sources.list[args->source], bytes, workers);
}

DEVICE int run_piece(block_state *block, const piece *self)
{
    const collective_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    if (!await_room(block, self->channel))
        return 0;
    send_parts(self);
    if (!await_messages(block, self->channel, ALL_PEERS))
        return 0;
    int64_t own = piece_bytes(self, args->from_stride * mesh->rank);
    if (args->shots == 2 && !await_room(block, self->channel))
        return 0;
    if (args->merges && own)
        merge_parts(self, own);
    if (args->shots == 2) {
        free_all(self->channel, ALL_PEERS);
        EACH_OWN_PEER(peer, mesh)
        post_message(self->channel, peer, mesh->signature, is_recipient(args, peer) ? own : 0);
        if (!await_messages(block, self->channel, ALL_PEERS))
            return 0;
    }
    if (args->shots == 2 ? is_recipient(args, mesh->rank) : !args->merges)
        place_parts(self);
    free_all(self->channel, ALL_PEERS);
    return 1;
}

MESH_KERNEL primuscomm_run_collective(const collective_arguments args)
{
    BLOCK_SHARED(vote_cells, votes);
    block_state block = block_begin(votes, args.mesh.watch);
    for (int32_t number = BLOCK_INDEX; number < args.mesh.channels; number += args.mesh.blocks) {
        piece self = {&args, {&args.mesh, number}, number * args.piece};
        /* Without bytes, the one empty piece is a barrier. */
        do
            if (!run_piece(&block, &self))
                return;
        while ((self.offset += args.piece * args.mesh.channels) < args.share);
    }
}
