/* GPU memory that the other ranks of a host can map. */
#pragma once

#include "exchange.h"

typedef enum {
    WINDOW_SCRATCH,
    WINDOW_OUTBOX,
    WINDOW_TABLE,
    WINDOW_PLAN,
    WINDOW_KINDS
} comm_window_kind;

/* What another rank needs to find a window. */
typedef struct {
    comm_ipc_handle handle;
    char *address; /* in its owner's process */
} comm_ticket;

/* Grows the window to at least `bytes`, and may drop its content. `ticket` may be NULL. */
primuscomm_status comm_window_reserve(const comm_call *call, comm_window_kind kind, size_t bytes,
                                      char **memory, comm_ticket *ticket);
primuscomm_status comm_window_of(const comm_call *call, int32_t peer, const comm_ticket *ticket,
                                 char **memory);
void comm_windows_unmap(primuscomm_group *group);
/* Unless the host's other ranks have left, what they may have mapped stays until the process ends.
 */
void comm_windows_close(primuscomm_group *group, bool alone);
/* PRIMUSCOMM_GPU_IPC=0 sends everything through host memory. */
static inline bool comm_uses_ipc(void)
{
    return strcmp(getenv("PRIMUSCOMM_GPU_IPC") ?: "", "0") != 0;
}
