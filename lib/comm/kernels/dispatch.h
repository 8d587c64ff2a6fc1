/*
 * The dispatch kernel. Each channel carries a share of a rank's tokens, one tile in each round.
 *
 * The rank writes a tile once, into its staging slot, and the ranks of its host read their rows
 * from there. Another host gets the tokens that it needs in one message. The rank that receives
 * that message stages it for the other ranks of its host.
 *
 * A tile is a tile_head, the sender's count for each destination, and a record for each token. A
 * record is the token's number, its slots, its destinations, and its row of each array.
 */
#pragma once

#include "channel.h"
#include "copy.h"
#include "fp8.h"
#include "tiles.h"

typedef struct {
    vote_cells votes;
    int32_t most_tokens, picked;
    int32_t first_rows[MOST_DESTINATIONS]; /* [bins, ranks] */
    const char *records[MOST_PICKS];
    int32_t rows[MOST_PICKS];
    float largest[MESH_THREADS];
} dispatch_storage;

typedef struct {
    const dispatch_arguments *args;
    dispatch_storage *shared;
    channel channel;
    int64_t staging_offset;
} dispatcher;

DEVICE char *staging_of(const dispatcher *self, int32_t source)
{
    return self->args->mesh.links[source].staging + self->staging_offset;
}

DEVICE tile_head *head_of(const char *tile)
{
    return (tile_head *)tile;
}

DEVICE four_bytes *counts_of(const char *tile)
{
    return (four_bytes *)(tile + sizeof(tile_head));
}

DEVICE int64_t tile_bytes(const dispatch_arguments *args, int32_t records)
{
    return args->head_bytes + (int64_t)records * args->record_bytes;
}

/* Where a copy of the record's token goes, or -1. */
DEVICE int32_t destination_in(const dispatch_arguments *args, const char *record, int32_t copy)
{
    const four_bytes *words = (const four_bytes *)record;
    int32_t fanout = args->route.fanout;
    if ((int32_t)words[1 + copy] < 0)
        return -1;
    return args->route.destinations ? (int32_t)words[1 + fanout + copy] : copy;
}

DEVICE void write_route(const dispatch_arguments *args, char *record, int64_t token, team workers)
{
    const token_route *route = &args->route;
    four_bytes *words = (four_bytes *)record;
    if (workers.lane == 0)
        words[0] = (uint32_t)token;
    for (int32_t copy = workers.lane; copy < route->fanout; copy += workers.width) {
        int32_t destination = destination_of(route, args->mesh.ranks, token, copy);
        words[1 + copy] = destination < 0 ? -1 : route->slots[token * route->fanout + copy];
        if (route->destinations)
            words[1 + route->fanout + copy] = destination;
    }
}

DEVICE void cast_tile(const dispatcher *self, char *records, int64_t first, int32_t count)
{
    const dispatch_arguments *args = self->args;
    fp8_arguments cast = {args->fp8,
                          (const primuscomm_bf16 *)args->arrays[0].from + first * args->fp8.hidden,
                          (uint8_t *)records + args->arrays[0].offset,
                          (float *)(records + args->arrays[1].offset),
                          args->record_bytes,
                          args->record_bytes / 4,
                          1};
    cast.shape.tokens = count;
    cast_groups(&cast, self->shared->largest, 0, args->mesh.threads / GROUP_THREADS);
}

DEVICE void write_tile(const dispatcher *self, int32_t round)
{
    const dispatch_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    int32_t tokens = args->route.tokens;
    token_span span = span_of(tokens, tokens, mesh, self->channel.number, args->tile, round);
    char *tile = staging_of(self, mesh->rank), *records = tile + args->head_bytes;
    if (THREAD_INDEX == 0) {
        head_of(tile)->tokens = tokens;
        head_of(tile)->records = span.count;
    }
    for (int32_t to = THREAD_INDEX; round == 0 && to < args->route.bins * mesh->ranks;
         to += mesh->threads)
        counts_of(tile)[to] = args->counts[to];
    team workers = team_for(span.count, mesh->threads);
    for (int32_t i = workers.number; i < span.count; i += workers.count) {
        char *record = records + (int64_t)i * args->record_bytes;
        write_route(args, record, span.first + i, workers);
        ROLLED
        for (int32_t a = args->casts ? 2 : 0; a < args->array_count; a++)
            if (args->arrays[a].row_bytes)
                copy_bytes(record + args->arrays[a].offset,
                           args->arrays[a].from + (span.first + i) * args->arrays[a].row_bytes,
                           args->arrays[a].row_bytes, workers);
    }
    if (args->casts && span.count)
        cast_tile(self, records, span.first, span.count);
}

/* The order of picks does not matter, since each says where it goes. */
DEVICE void pick(dispatch_storage *shared, const char *record, int32_t row)
{
    int32_t place = SHARED_ADD(&shared->picked, 1);
    shared->records[place] = record;
    shared->rows[place] = row;
}

/* Ends a round of picks, and makes ready for the next. */
DEVICE int32_t count_picks(dispatch_storage *shared)
{
    block_barrier();
    int32_t count = shared->picked;
    block_barrier();
    if (THREAD_INDEX == 0)
        shared->picked = 0;
    return count;
}

DEVICE int is_for_host(const dispatch_arguments *args, const char *record, int32_t host)
{
    for (int32_t copy = 0; copy < args->route.fanout; copy++) {
        int32_t destination = destination_in(args, record, copy);
        if (destination >= 0 && args->mesh.links[destination / args->route.bins].host == host)
            return 1;
    }
    return 0;
}

DEVICE void send_to_host(const dispatcher *self, int32_t peer)
{
    const dispatch_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    const char *tile = staging_of(self, mesh->rank);
    char *message = out_slots(self->channel)[peer];
    for (int32_t i = THREAD_INDEX; i < head_of(tile)->records; i += mesh->threads)
        if (is_for_host(args, tile + tile_bytes(args, i), mesh->links[peer].host))
            pick(self->shared, tile + tile_bytes(args, i), 0);
    int32_t count = count_picks(self->shared);
    if (THREAD_INDEX == 0) {
        head_of(message)->tokens = head_of(tile)->tokens;
        head_of(message)->records = count;
    }
    copy_bytes((char *)counts_of(message), (const char *)counts_of(tile),
               args->head_bytes - (int64_t)sizeof(tile_head), whole_block(mesh->threads));
    team workers = team_for(count, mesh->threads);
    for (int32_t i = workers.number; i < count; i += workers.count)
        copy_bytes(message + tile_bytes(args, i), self->shared->records[i], args->record_bytes,
                   workers);
    publishing_barrier();
    if (THREAD_INDEX == peer % mesh->threads)
        post_message(self->channel, peer, mesh->signature, tile_bytes(args, count));
}

DEVICE int send_round(block_state *block, const dispatcher *self, int32_t round)
{
    const mesh_view *mesh = &self->args->mesh;
    if (!await_room(block, self->channel))
        return 0;
    write_tile(self, round);
    if (!self->args->spans_hosts) {
        post_to_all(self->channel, LOCAL_PEERS, 0);
        return 1;
    }
    block_barrier();
    for (int32_t n = 0; n < mesh->ranks; n++) {
        int32_t peer = nth_peer(self->channel, n);
        if (mesh->links[peer].remote && mesh->links[peer].sends)
            send_to_host(self, peer);
    }
    return 1;
}

DEVICE int forward_tiles(block_state *block, const dispatcher *self)
{
    const mesh_view *mesh = &self->args->mesh;
    if (!await_messages(block, self->channel, REMOTE_PEERS))
        return 0;
    for (int32_t peer = 0; peer < mesh->ranks; peer++) {
        if (!mesh->links[peer].remote || !mesh->links[peer].receives)
            continue;
        const char *message = in_slots(self->channel)[peer];
        copy_bytes(staging_of(self, peer), message,
                   tile_bytes(self->args, head_of(message)->records), whole_block(mesh->threads));
    }
    free_all(self->channel, REMOTE_PEERS);
    post_to_all(self->channel, LOCAL_PEERS, 0);
    return 1;
}

/* Rows are ordered by source, so each block needs all sources' counts before it places any. */
DEVICE int find_first_rows(block_state *block, const dispatcher *self)
{
    const dispatch_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    dispatch_storage *shared = self->shared;
    int32_t bins = args->route.bins, ranks = mesh->ranks, most = 0, outcome = VOTE_OK;
    for (int32_t i = THREAD_INDEX; i < bins * ranks; i += mesh->threads) {
        const char *tile = staging_of(self, i % ranks);
        shared->first_rows[i] = (int32_t)counts_of(tile)[mesh->rank * bins + i / ranks];
        most = MAXIMUM(most, head_of(tile)->tokens);
    }
    most = block_max(block, most);
    int reports = self->channel.number == 0;
    for (int32_t bin = THREAD_INDEX; bin < bins; bin += mesh->threads) {
        int64_t row = 0;
        for (int32_t i = bin * ranks; i < (bin + 1) * ranks; i++) {
            int32_t count = shared->first_rows[i];
            shared->first_rows[i] = (int32_t)row;
            if (reports)
                args->route.ranges[i] = row << 32 | count;
            row += count;
        }
        if (reports)
            args->totals[bin] = (int32_t)row;
        if (row > args->route.bin_rows)
            outcome = report_fault(block, FAULT_OVERFLOW, mesh->rank);
    }
    if (THREAD_INDEX == 0) {
        shared->most_tokens = most;
        if (reports)
            *args->route.most_tokens = most;
    }
    return block_max(block, outcome) == VOTE_OK;
}

/* A candidate is one copy of one place in one source's tile. */
DEVICE void consider(const dispatcher *self, int32_t candidate, int32_t copies)
{
    const dispatch_arguments *args = self->args;
    const token_route *route = &args->route;
    int32_t rank = args->mesh.rank, ranks = args->mesh.ranks;
    int32_t source = nth_peer(self->channel, candidate % ranks);
    int32_t copy = route->destinations ? candidate / ranks % copies : rank;
    int32_t index = candidate / ranks / copies;
    const char *tile = staging_of(self, source), *record = tile + tile_bytes(args, index);
    if (index >= head_of(tile)->records)
        return;
    int32_t destination = destination_in(args, record, copy);
    if (destination < 0 || destination / route->bins != rank)
        return;
    int32_t bin = destination % route->bins;
    int64_t row = (int64_t)self->shared->first_rows[bin * ranks + source] +
                  ((const four_bytes *)record)[1 + copy];
    if (row < route->bin_rows)
        pick(self->shared, record, (int32_t)((int64_t)bin * route->bin_rows + row));
}

DEVICE void read_rows(const dispatcher *self, int32_t count)
{
    const dispatch_arguments *args = self->args;
    team workers = team_for(MINIMUM(count, ROW_TEAMS), args->mesh.threads);
    for (int32_t i = workers.number; i < count; i += workers.count) {
        const char *record = self->shared->records[i];
        int64_t row = self->shared->rows[i];
        if (workers.lane == 0 && args->route.sources)
            args->route.sources[row] = (int32_t) * (const four_bytes *)record;
        ROLLED
        for (int32_t a = 0; a < args->array_count; a++)
            if (args->arrays[a].row_bytes)
                copy_bytes(args->arrays[a].to + row * args->arrays[a].row_bytes,
                           record + args->arrays[a].offset, args->arrays[a].row_bytes, workers);
    }
}

DEVICE int receive_round(block_state *block, const dispatcher *self, int32_t round)
{
    const dispatch_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    if ((args->spans_hosts && !forward_tiles(block, self)) ||
        !await_messages(block, self->channel, LOCAL_PEERS) ||
        (round == 0 && !find_first_rows(block, self)))
        return 0;
    int32_t most = self->shared->most_tokens;
    int32_t copies = args->route.destinations ? args->route.fanout : 1;
    int32_t candidates =
        span_of(most, most, mesh, 0, args->tile, round).count * copies * mesh->ranks;
    for (int32_t first = 0; first < candidates; first += MOST_PICKS) {
        for (int32_t i = first + THREAD_INDEX; i < MINIMUM(first + MOST_PICKS, candidates);
             i += mesh->threads)
            consider(self, i, copies);
        read_rows(self, count_picks(self->shared));
        block_barrier();
    }
    free_all(self->channel, LOCAL_PEERS);
    return 1;
}

DEVICE int dispatch_on(block_state *block, dispatcher *self)
{
    const dispatch_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    /* Every link of this mesh counts the same rounds. */
    uint64_t message = mesh->cursors.received[cursor_of(self->channel, mesh->rank)];
    for (int32_t round = 0;; round++) {
        self->staging_offset = slot_offset(self->channel, message + round);
        if (args->phases & PHASE_SEND && !send_round(block, self, round))
            return 0;
        if (!(args->phases & PHASE_RECEIVE))
            return 1;
        if (!receive_round(block, self, round))
            return 0;
        if (is_last_round(self->shared->most_tokens, mesh, args->tile, round))
            return 1;
    }
}

MESH_KERNEL primuscomm_run_dispatch(const dispatch_arguments args)
{
    BLOCK_SHARED(dispatch_storage, shared);
    if (THREAD_INDEX == 0)
        shared->picked = 0;
    block_state block = block_begin(&shared->votes, args.mesh.watch);
    for (int32_t number = BLOCK_INDEX; number < args.mesh.channels; number += args.mesh.blocks) {
        dispatcher self = {&args, shared, {&args.mesh, number}, 0};
        if (!begin_phases(&block, self.channel, args.phases) || !dispatch_on(&block, &self))
            return;
    }
}
