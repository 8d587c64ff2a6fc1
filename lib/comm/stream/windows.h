/* The GPU side's memory. All of it stays until the group is left, since graphs may point into it.
 */
#pragma once

#include "gpu_state.h"

/* `memory` is the address of any pointer. */
primuscomm_status comm_state_alloc(comm_gpu_state *state, comm_memory_kind kind, size_t bytes,
                                   void *memory);
primuscomm_status comm_state_alloc_zeros(comm_gpu_state *state, comm_memory_kind kind, size_t bytes,
                                         void *memory);
/* It has finished when it returns, and does not wait for calls that have been enqueued. */
primuscomm_status comm_state_upload(comm_gpu_state *state, void *to, const void *from,
                                    size_t bytes);

/* GPU memory that the other ranks of an island can map, as they get to know it. */
typedef struct {
    comm_ipc_handle handle;
    char *address; /* in its owner's process */
    int64_t device;
} comm_window;

primuscomm_status comm_window_create(comm_gpu_state *state, size_t bytes, size_t zeros,
                                     comm_window *window);
/*
 * Trades windows with the ranks that are `chosen`, or with NULL all, which must call this too. Sets
 * `starts` for those of this island.
 */
primuscomm_status comm_window_share(comm_gpu_state *state, const comm_window *own,
                                    uint32_t signature, const bool *chosen, char **starts);

void comm_state_unmap(comm_gpu_state *state);
/* Unless the host's other ranks have left, what they may use stays until the process ends. */
void comm_state_free_memory(comm_gpu_state *state, bool alone);

static inline bool comm_shares_domain(const comm_gpu_state *state, int32_t peer)
{
    return state->domains.of_rank[peer] == state->domains.of_rank[state->group->rank];
}
