/*
 * Allocates a group's GPU memory, and shares windows between ranks through IPC handles.
 *
 * The GPU state owns all of that memory until the group is left, because captured graphs may point
 * into it. Only the calling thread uses these functions.
 */
#pragma once

#include "gpu_state.h"

/* `memory` is the address of a pointer of any type. */
primuscomm_status comm_state_alloc(comm_gpu_state *state, comm_memory_kind kind, size_t bytes,
                                   void *memory);
primuscomm_status comm_state_alloc_zeros(comm_gpu_state *state, comm_memory_kind kind, size_t bytes,
                                         void *memory);
/* A synchronous copy to the GPU, which does not wait for the calls that are enqueued. */
primuscomm_status comm_state_upload(comm_gpu_state *state, void *to, const void *from,
                                    size_t bytes);

/* What the other ranks of an IPC domain need to map a window. */
typedef struct {
    comm_ipc_handle handle;
    char *address; /* in its owner's process */
    int64_t device;
} comm_window;

primuscomm_status comm_window_create(comm_gpu_state *state, size_t bytes, size_t zeros,
                                     comm_window *window);
/*
 * Exchanges windows with the `chosen` ranks, which must call this too. NULL means all ranks. Sets
 * `starts` for the ranks of this IPC domain.
 */
primuscomm_status comm_window_share(comm_gpu_state *state, const comm_window *own,
                                    uint32_t signature, const bool *chosen, char **starts);

void comm_state_unmap(comm_gpu_state *state);
/* Unless the host's other ranks have left (`alone`), windows stay allocated until the process
 * ends. */
void comm_state_free_memory(comm_gpu_state *state, bool alone);

static inline bool comm_shares_domain(const comm_gpu_state *state, int32_t peer)
{
    return state->domains.of_rank[peer] == state->domains.of_rank[state->group->rank];
}
