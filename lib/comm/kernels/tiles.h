/* How dispatch and combine cut a rank's tokens: into a share for each channel, and that in tiles.
 */
#pragma once

#include "dialect.h"

/* Teams of 32 threads or more read a row in whole cache lines. */
enum { ROW_TEAMS = 16 };

typedef struct {
    int64_t first;
    int32_t count;
} token_span;

DEVICE int64_t share_of(int32_t tokens, const mesh_view *mesh)
{
    return ((int64_t)tokens + mesh->channels - 1) / mesh->channels;
}

/* The shares are those of `basis` tokens, of which the rank has only `tokens`. */
DEVICE token_span span_of(int32_t tokens, int32_t basis, const mesh_view *mesh, int32_t number,
                          int32_t tile, int32_t round)
{
    int64_t share = share_of(basis, mesh), end = MINIMUM(share * (number + 1), tokens);
    token_span span;
    span.first = MINIMUM(share * number + (int64_t)round * tile, end);
    span.count = (int32_t)MINIMUM(end - span.first, tile);
    return span;
}

DEVICE int is_last_round(int32_t most_tokens, const mesh_view *mesh, int32_t tile, int32_t round)
{
    return (int64_t)(round + 1) * tile >= share_of(most_tokens, mesh);
}

/* The rank or expert that a copy of a token goes to, or -1. */
DEVICE int32_t destination_of(const token_route *route, int32_t ranks, int64_t token, int32_t copy)
{
    int64_t at = token * route->fanout + copy;
    uint64_t destination = route->destinations ? route->destinations[at] : copy;
    int is_sent = route->slots[at] >= 0 && destination < (uint64_t)route->bins * ranks;
    return is_sent ? (int32_t)destination : -1;
}
