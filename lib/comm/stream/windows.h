/* The GPU side's memory. All of it stays until the group is left, since graphs may point into it.
 */
#pragma once

#include "side.h"

/* `memory` is the address of any pointer. */
primuscomm_status comm_side_alloc(comm_gpu_side *side, comm_memory_kind kind, size_t bytes,
                                  void *memory);
primuscomm_status comm_side_alloc_zeros(comm_gpu_side *side, comm_memory_kind kind, size_t bytes,
                                        void *memory);
/* It has finished when it returns, and does not wait for calls that have been enqueued. */
primuscomm_status comm_side_upload(comm_gpu_side *side, void *to, const void *from, size_t bytes);

/* GPU memory that the other ranks of an island can map, as they get to know it. */
typedef struct {
    comm_ipc_handle handle;
    char *address; /* in its owner's process */
    int64_t device;
} comm_window;

primuscomm_status comm_window_create(comm_gpu_side *side, size_t bytes, size_t zeros,
                                     comm_window *window);
/*
 * Trades windows with the ranks that are `chosen`, or with NULL all, which must call this too. Sets
 * `starts` for those of this island.
 */
primuscomm_status comm_window_share(comm_gpu_side *side, const comm_window *own, uint32_t signature,
                                    const bool *chosen, char **starts);

void comm_side_unmap(comm_gpu_side *side);
/* Unless the host's other ranks have left, what they may use stays until the process ends. */
void comm_side_free_memory(comm_gpu_side *side, bool alone);

static inline bool comm_is_near(const comm_gpu_side *side, int32_t peer)
{
    return side->islands.of_rank[peer] == side->islands.of_rank[side->group->rank];
}
