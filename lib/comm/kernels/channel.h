/*
 * The protocol of a channel. A sender waits for room, fills a slot and posts its flag. A receiver
 * waits for that flag, reads the slot and frees it. The counts of messages stay on the device, so a
 * captured launch can be replayed. tests/channel.pml is a model of this.
 */
#pragma once

#include "block.h"

typedef struct {
    const mesh_view *mesh;
    int32_t number;
} channel;

DEVICE int64_t cursor_of(channel self, int32_t peer)
{
    return (int64_t)self.number * self.mesh->ranks + peer;
}

DEVICE int64_t slot_offset(channel self, uint64_t message)
{
    return ((int64_t)self.number * SLOTS + (int64_t)(message % SLOTS)) * self.mesh->slot_bytes;
}

/* These are indexed by peer, and are valid after a wait for room or for messages. */
DEVICE char *const *out_slots(channel self)
{
    return self.mesh->cursors.out_slots + cursor_of(self, 0);
}

DEVICE char *const *in_slots(channel self)
{
    return self.mesh->cursors.in_slots + cursor_of(self, 0);
}

/* The next four are for one thread. A poll gives VOTE_OK, the peer + 1, or VOTE_ABORT. */
DEVICE int32_t poll_room(channel self, int32_t peer)
{
    const mesh_link *link = &self.mesh->links[peer];
    uint64_t sent = self.mesh->cursors.sent[cursor_of(self, peer)];
    if (LOAD_ACQUIRE(&link->flags_in[self.number].freed) + SLOTS <= sent)
        return peer + 1;
    self.mesh->cursors.out_slots[cursor_of(self, peer)] = link->out + slot_offset(self, sent);
    return VOTE_OK;
}

DEVICE int32_t poll_message(const block_state *block, channel self, int32_t peer,
                            uint32_t signature)
{
    const mesh_link *link = &self.mesh->links[peer];
    uint64_t received = self.mesh->cursors.received[cursor_of(self, peer)];
    uint64_t flag = LOAD_ACQUIRE(&link->flags_in[self.number].filled[received % SLOTS]);
    if (!FLAG_ANNOUNCES(flag, received))
        return peer + 1;
    self.mesh->cursors.in_slots[cursor_of(self, peer)] = link->in + slot_offset(self, received);
    return FLAG_AGREES(flag, signature) ? VOTE_OK : report_fault(block, FAULT_MISMATCH, peer);
}

/* The next two must follow a publishing_barrier. */
DEVICE void post_message(channel self, int32_t peer, uint32_t signature, int64_t bytes)
{
    uint64_t sent = self.mesh->cursors.sent[cursor_of(self, peer)]++;
    STORE_RELEASE(&self.mesh->links[peer].flags_out[self.number].filled[sent % SLOTS],
                  FLAG_OF(sent, signature, (uint32_t)bytes));
}

DEVICE void free_message(channel self, int32_t peer)
{
    uint64_t received = ++self.mesh->cursors.received[cursor_of(self, peer)];
    STORE_RELEASE(&self.mesh->links[peer].flags_out[self.number].freed, received);
}

/* The rest is for a whole block, in which a peer always belongs to the same thread. */
#define EACH_OWN_PEER(peer, mesh)                                                                  \
    for (int32_t peer = THREAD_INDEX; (peer) < (mesh)->ranks; (peer) += (mesh)->threads)

enum { LOCAL_PEERS = 1, REMOTE_PEERS = 2, ALL_PEERS = 3 };

DEVICE int is_among(const mesh_link *link, int peers)
{
    return peers & (link->remote ? REMOTE_PEERS : LOCAL_PEERS);
}

DEVICE int32_t poll_own_peers(const block_state *block, channel self, int for_room, int peers)
{
    EACH_OWN_PEER(peer, self.mesh)
    {
        const mesh_link *link = &self.mesh->links[peer];
        if (!is_among(link, peers) || !(for_room ? link->sends : link->receives))
            continue;
        for (int polls = 1;; polls++) {
            int32_t state = for_room ? poll_room(self, peer)
                                     : poll_message(block, self, peer, self.mesh->signature);
            if (state == VOTE_OK)
                break;
            if (state == VOTE_ABORT || polls >= QUICK_POLLS)
                return state;
        }
    }
    return VOTE_OK;
}

/* Returns 0 if the kernel must end. */
DEVICE int await_peers(block_state *block, channel self, int for_room, int peers)
{
    for (;;) {
        int32_t state = block_max(block, poll_own_peers(block, self, for_room, peers));
        if (state == VOTE_OK || state == VOTE_ABORT) {
            report_wait(block, -1);
            return state == VOTE_OK;
        }
        if (!keep_waiting(block, state - 1))
            return 0;
    }
}

DEVICE int await_room(block_state *block, channel self)
{
    return await_peers(block, self, 1, ALL_PEERS);
}

DEVICE int await_messages(block_state *block, channel self, int peers)
{
    return await_peers(block, self, 0, peers);
}

/* Only the proxy needs to know how many bytes a message has. */
DEVICE void post_to_all(channel self, int peers, int64_t bytes)
{
    publishing_barrier();
    EACH_OWN_PEER(peer, self.mesh)
    if (self.mesh->links[peer].sends && is_among(&self.mesh->links[peer], peers))
        post_message(self, peer, self.mesh->signature, bytes);
}

DEVICE void free_all(channel self, int peers)
{
    publishing_barrier();
    EACH_OWN_PEER(peer, self.mesh)
    if (self.mesh->links[peer].receives && is_among(&self.mesh->links[peer], peers))
        free_message(self, peer);
}

/* Each block starts with a different peer, so that no peer gets all the traffic at once. */
DEVICE int32_t nth_peer(channel self, int32_t n)
{
    return (self.mesh->rank + self.number + n) % self.mesh->ranks;
}

/* The host cannot tell if a graph ran between the send and receive phases of a call. Returns 0 if
 * one did. */
DEVICE int begin_phases(block_state *block, channel self, int32_t phases)
{
    int32_t outcome = VOTE_OK;
    if (THREAD_INDEX == 0) {
        uint64_t *is_open = &self.mesh->cursors.is_open[self.number];
        if (*is_open != (phases == PHASE_RECEIVE))
            outcome = report_fault(block, FAULT_OPEN_CALL, self.mesh->rank);
        *is_open = phases == PHASE_SEND;
    }
    return block_max(block, outcome) == VOTE_OK;
}
