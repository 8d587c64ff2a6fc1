#include "windows.h"

/* CUDA shares whole blocks of this size, and a smaller allocation would show its neighbours. */
enum { SMALLEST_WINDOW = 2 << 20 };

typedef struct window {
    struct window *next;
    int32_t owner;
    comm_ticket ticket;
    bool exported;
    char *memory;
    size_t bytes;
} window;

/* One that has been outgrown stays, since others may have it mapped. Sizes double, so all of them
 * together take less than the newest. */
typedef struct comm_windows {
    comm_gpu *gpu;
    window *all, *current[WINDOW_KINDS];
} comm_windows;

static primuscomm_status open_windows(const comm_call *call, comm_windows **windows)
{
    if (!call->group->windows) {
        ALLOCATE(call->group->windows, 1);
        call->group->windows->gpu = call->gpu;
    }
    *windows = call->group->windows;
    REQUIRE((*windows)->gpu == call->gpu, "a group keeps to the GPU that it has used first");
    return PRIMUSCOMM_OK;
}

static primuscomm_status add_window(comm_windows *windows, window content)
{
    window *added;
    ALLOCATE(added, 1);
    *added = content;
    added->next = windows->all;
    windows->all = added;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_window_reserve(const comm_call *call, comm_window_kind kind, size_t bytes,
                                      char **memory, comm_ticket *ticket)
{
    comm_windows *windows;
    TRY(open_windows(call, &windows));
    window *own = windows->current[kind];
    if (!own || own->bytes < bytes) {
        window fresh = {.owner = call->group->rank,
                        .bytes =
                            MAX(ROUND_UP(bytes + 1, SMALLEST_WINDOW), own ? 2 * own->bytes : 0)};
        TRY(comm_gpu_alloc(call->gpu, fresh.bytes, (void **)&fresh.memory));
        fresh.ticket.address = fresh.memory;
        TRY(add_window(windows, fresh));
        own = windows->current[kind] = windows->all;
    }
    *memory = own->memory;
    if (!ticket)
        return PRIMUSCOMM_OK;
    if (!own->exported && call->group->local_size > 1 && comm_uses_ipc())
        TRY(comm_gpu_export(call->gpu, own->memory, &own->ticket.handle));
    own->exported = true;
    *ticket = own->ticket;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_window_of(const comm_call *call, int32_t peer, const comm_ticket *ticket,
                                 char **memory)
{
    const primuscomm_group *group = call->group;
    /* A process cannot map its own handle. */
    *memory = ticket->address;
    if (group->cards[peer].process == group->cards[group->rank].process)
        return PRIMUSCOMM_OK;
    comm_windows *windows;
    TRY(open_windows(call, &windows));
    for (window *one = windows->all; one; one = one->next)
        if (one->owner == peer && one->ticket.address == ticket->address)
            return *memory = one->memory, PRIMUSCOMM_OK;
    primuscomm_status status = comm_gpu_map(call->gpu, &ticket->handle, (void **)memory);
    if (status != PRIMUSCOMM_OK)
        return FAIL(status,
                    "%s; let each rank see all GPUs of its host, or set PRIMUSCOMM_GPU_IPC=0",
                    primuscomm_last_error());
    return add_window(windows, (window){.owner = peer, *ticket, .memory = *memory});
}

void comm_windows_unmap(primuscomm_group *group)
{
    for (window *one = group->windows ? group->windows->all : NULL; one; one = one->next)
        if (one->owner != group->rank)
            comm_gpu_unmap(group->windows->gpu, one->memory);
}

void comm_windows_close(primuscomm_group *group, bool alone)
{
    comm_windows *windows = group->windows;
    while (windows && windows->all) {
        AUTO_FREE window *one = windows->all;
        windows->all = one->next;
        if (one->owner == group->rank && (alone || !one->exported))
            comm_gpu_free(windows->gpu, one->memory);
    }
    free(windows);
}
