/*
 * What the threads of a block do together: vote on a value, wait for a peer, and abort.
 *
 * Each thread has its own block_state. The votes are in the block's shared memory, and the
 * watchdog's words in pinned host memory.
 */
#pragma once

#include "dialect.h"

enum { VOTE_CELLS = 3, VOTE_OK = 0, VOTE_ABORT = INT32_MAX };

typedef struct {
    int32_t cells[VOTE_CELLS];
} vote_cells;

/* One thread's view of its block. */
typedef struct {
    vote_cells *votes;
    watchdog_words *watch;
    int32_t turn;
    int32_t is_waiting; /* and the host has been told */
} block_state;

DEVICE block_state block_begin(vote_cells *votes, watchdog_words *watch)
{
    if (THREAD_INDEX < VOTE_CELLS)
        votes->cells[THREAD_INDEX] = 0;
    block_barrier();
    block_state self = {votes, watch, 0, 0};
    return self;
}

/* A barrier that gives the largest value. A cell is cleared one turn after its use. */
DEVICE int32_t block_max(block_state *self, int32_t value)
{
    int32_t *cells = self->votes->cells, turn = self->turn;
    if (value)
        SHARED_MAX(&cells[turn], value);
    block_barrier();
    if (THREAD_INDEX == 0)
        cells[(turn + VOTE_CELLS - 1) % VOTE_CELLS] = 0;
    self->turn = (turn + 1) % VOTE_CELLS;
    return cells[turn];
}

/* Any single thread may call this. It returns VOTE_ABORT, which ends the block at that thread's
 * next vote. */
DEVICE int32_t report_fault(const block_state *self, fault_kind kind, int32_t peer)
{
    if (kind != FAULT_STOPPED || !SYSTEM_LOAD(&self->watch->fault))
        SYSTEM_STORE(&self->watch->fault, (uint64_t)kind << 32 | (uint32_t)peer);
    return VOTE_ABORT;
}

/* Tells the watchdog that the block waits for `peer`. A `peer` of -1 ends the wait. */
DEVICE void report_wait(block_state *self, int32_t peer)
{
    if (THREAD_INDEX == 0 && (peer >= 0 || self->is_waiting)) {
        uint64_t *word = &self->watch->waits[BLOCK_INDEX];
        uint64_t serial = (SYSTEM_LOAD(word) >> 32) + !self->is_waiting;
        SYSTEM_STORE(word, serial << 32 | (uint32_t)(peer + 1));
    }
    self->is_waiting = peer >= 0;
}

/* Pauses in a long wait. Returns whether to go on waiting. */
DEVICE int keep_waiting(block_state *self, int32_t peer)
{
    report_wait(self, peer);
    int32_t outcome = VOTE_OK;
    if (THREAD_INDEX == 0) {
        YIELD();
        if (SYSTEM_LOAD(&self->watch->stop))
            outcome = report_fault(self, FAULT_STOPPED, peer);
    }
    if (block_max(self, outcome) == VOTE_OK)
        return 1;
    report_wait(self, -1);
    return 0;
}

/* Threads that work on one item together. */
typedef struct {
    int32_t number, count; /* of teams; a thread that is left over has a number past all items */
    int32_t lane, width;
} team;

/* Several items go side by side, so that their latencies overlap and all links carry data. */
DEVICE team team_for(int32_t items, int32_t threads)
{
    enum { NARROWEST = 8, NO_TEAM = INT32_MAX / 2 };
    team self;
    self.width = MAXIMUM(threads / MAXIMUM(items, 1) / NARROWEST, 1) * NARROWEST;
    self.count = threads / self.width;
    self.number = THREAD_INDEX / self.width < self.count ? THREAD_INDEX / self.width : NO_TEAM;
    self.lane = THREAD_INDEX % self.width;
    return self;
}

DEVICE team whole_block(int32_t threads)
{
    team self = {0, 1, THREAD_INDEX, threads};
    return self;
}
