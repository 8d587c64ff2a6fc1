/*
 * In each round, every rank returns to every other the rows of one tile of that rank's tokens. Rows
 * travel as they are and are summed in one place, so no layout of hosts can change a bit.
 *
 * A message has a word for each bin, which turns a token's slot into its row there, and the rows.
 */
#pragma once

#include "channel.h"
#include "copy.h"
#include "row_sum.h"
#include "tiles.h"

/* The first two are [ranks, bins]. */
typedef struct {
    vote_cells votes;
    int32_t first_rows[MOST_DESTINATIONS]; /* in its bin */
    int32_t ends[MOST_DESTINATIONS];       /* in the message */
    const char *rows[MOST_PICKS];          /* [tile, fanout] */
} combine_storage;

typedef struct {
    const combine_arguments *args;
    combine_storage *shared;
    channel channel;
    int32_t most_tokens;
} combiner;

/* The first place in the rising `values` that has at least `wanted`. */
DEVICE int32_t lower_bound(const int32_t *values, int32_t count, int64_t wanted)
{
    int32_t low = 0;
    while (low < count) {
        int32_t middle = (low + count) / 2;
        if (values[middle] < wanted)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

DEVICE void find_rows(const combiner *self, token_span span)
{
    const token_route *route = &self->args->route;
    const mesh_view *mesh = &self->args->mesh;
    for (int32_t i = THREAD_INDEX; i < mesh->ranks * route->bins; i += mesh->threads) {
        int32_t peer = i / route->bins, bin = i % route->bins;
        int64_t range = route->ranges[bin * mesh->ranks + peer];
        int32_t first = (int32_t)(range >> 32), count = (int32_t)range, low = 0, high = 0;
        /* After a dispatch that has failed, a range may be anything. */
        if (first >= 0 && count > 0 && count <= route->bin_rows - first) {
            const int32_t *tokens = route->sources + (int64_t)bin * route->bin_rows + first;
            low = lower_bound(tokens, count, span.first);
            high = lower_bound(tokens, count, span.first + span.count);
        }
        self->shared->first_rows[i] = (int32_t)((uint32_t)first + low);
        self->shared->ends[i] = MAXIMUM(high - low, 0);
    }
}

DEVICE int32_t write_heads(const block_state *block, const combiner *self)
{
    const combine_arguments *args = self->args;
    int32_t bins = args->route.bins, outcome = VOTE_OK;
    EACH_OWN_PEER(peer, &args->mesh)
    {
        four_bytes *head = (four_bytes *)out_slots(self->channel)[peer];
        int64_t rows = 0;
        for (int32_t bin = 0, i = peer * bins; bin < bins; bin++, i++) {
            uint32_t first = (uint32_t)(args->route.ranges[bin * args->mesh.ranks + peer] >> 32);
            head[bin] = (uint32_t)rows - ((uint32_t)self->shared->first_rows[i] - first);
            self->shared->ends[i] = (int32_t)(rows += self->shared->ends[i]);
        }
        if (rows > args->most_rows)
            outcome = report_fault(block, FAULT_MISMATCH, peer);
    }
    return outcome;
}

DEVICE int64_t message_bytes(const combine_arguments *args, int64_t rows)
{
    return args->head_bytes + rows * args->row_bytes;
}

DEVICE void write_rows(const combiner *self)
{
    const combine_arguments *args = self->args;
    int32_t bins = args->route.bins;
    team workers = team_for(ROW_TEAMS, args->mesh.threads);
    /* The teams take the rows of all messages in turn. */
    for (int32_t n = 0, row = workers.number; n < args->mesh.ranks; n++) {
        int32_t peer = nth_peer(self->channel, n);
        const int32_t *ends = self->shared->ends + (int64_t)peer * bins;
        for (; row < ends[bins - 1]; row += workers.count) {
            int32_t bin = lower_bound(ends, bins, row + 1);
            int64_t from = (int64_t)bin * args->route.bin_rows +
                           self->shared->first_rows[peer * bins + bin] + row -
                           (bin ? ends[bin - 1] : 0);
            copy_bytes(out_slots(self->channel)[peer] + message_bytes(args, row),
                       args->received + from * args->row_bytes, args->row_bytes, workers);
        }
        row -= ends[bins - 1];
    }
}

DEVICE int return_rows(block_state *block, const combiner *self, int32_t round)
{
    const combine_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    int32_t most = self->most_tokens;
    find_rows(self, span_of(most, most, mesh, self->channel.number, args->tile, round));
    if (!await_room(block, self->channel) || block_max(block, write_heads(block, self)) != VOTE_OK)
        return 0;
    if (args->row_bytes)
        write_rows(self);
    publishing_barrier();
    EACH_OWN_PEER(peer, mesh)
    post_message(self->channel, peer, mesh->signature,
                 message_bytes(args, self->shared->ends[(peer + 1) * args->route.bins - 1]));
    block_barrier();
    return 1;
}

DEVICE int32_t locate_copies(const block_state *block, const combiner *self, token_span span)
{
    const combine_arguments *args = self->args;
    const token_route *route = &args->route;
    int32_t outcome = VOTE_OK;
    for (int32_t i = THREAD_INDEX; i < span.count * route->fanout; i += args->mesh.threads) {
        int32_t destination = destination_of(route, args->mesh.ranks,
                                             span.first + i / route->fanout, i % route->fanout);
        self->shared->rows[i] = NULL;
        if (destination < 0)
            continue;
        const char *message = in_slots(self->channel)[destination / route->bins];
        uint32_t row = ((const four_bytes *)message)[destination % route->bins] +
                       (uint32_t)route->slots[span.first * route->fanout + i];
        if (row < (uint32_t)args->most_rows)
            self->shared->rows[i] = message + message_bytes(args, row);
        else
            outcome = report_fault(block, FAULT_MISMATCH, destination / route->bins);
    }
    return outcome;
}

DEVICE int sum_rows(block_state *block, const combiner *self, int32_t round)
{
    const combine_arguments *args = self->args;
    const mesh_view *mesh = &args->mesh;
    token_span span = span_of(args->route.tokens, self->most_tokens, mesh, self->channel.number,
                              args->tile, round);
    if (!await_messages(block, self->channel, ALL_PEERS) ||
        block_max(block, locate_copies(block, self, span)) != VOTE_OK)
        return 0;
    team workers = team_for(MINIMUM(span.count, ROW_TEAMS), mesh->threads);
    for (int32_t i = workers.number; i < span.count; i += workers.count) {
        token_sum sum = {&args->sum,     self->shared->rows + (int64_t)i * args->route.fanout,
                         NULL,           args->route.fanout,
                         span.first + i, args->tokens};
        sum_token(&sum, args->aligned, workers);
    }
    free_all(self->channel, ALL_PEERS);
    return 1;
}

MESH_KERNEL primuscomm_run_combine(const combine_arguments args)
{
    BLOCK_SHARED(combine_storage, shared);
    block_state block = block_begin(&shared->votes, args.mesh.watch);
    for (int32_t number = BLOCK_INDEX; number < args.mesh.channels; number += args.mesh.blocks) {
        combiner self = {&args, shared, {&args.mesh, number}, MAXIMUM(*args.route.most_tokens, 0)};
        if (!begin_phases(&block, self.channel, args.phases))
            return;
        for (int32_t round = 0;; round++) {
            if ((args.phases & PHASE_SEND && !return_rows(&block, &self, round)) ||
                (args.phases & PHASE_RECEIVE && !sum_rows(&block, &self, round)))
                return;
            if (is_last_round(self.most_tokens, &args.mesh, args.tile, round))
                break;
        }
    }
}
