/* GPU memory that the other ranks of a host can map. */
#pragma once

#include "exchange.h"

typedef enum { WINDOW_SCRATCH, WINDOW_OUTBOX, WINDOW_TABLE, WINDOW_KINDS } comm_window_kind;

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
void comm_windows_close(primuscomm_group *group);
