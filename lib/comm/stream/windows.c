#include "windows.h"

/* CUDA shares whole blocks of this size, and a smaller allocation would show its neighbours. */
enum { WINDOW_UNIT = 2 << 20 };

static primuscomm_status keep(comm_gpu_side *side, comm_allocation allocation)
{
    PUSH(side->allocations, allocation);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_side_alloc(comm_gpu_side *side, comm_memory_kind kind, size_t bytes,
                                  void *memory)
{
    void *start;
    TRY(comm_gpu_alloc(side->gpu, kind, bytes, &start));
    memcpy(memory, &start, sizeof start);
    return keep(side, (comm_allocation){start, kind});
}

primuscomm_status comm_side_upload(comm_gpu_side *side, void *to, const void *from, size_t bytes)
{
    if (bytes)
        TRY(comm_gpu_copy(side->gpu, to, from, bytes, side->own_stream));
    return comm_gpu_synchronize(side->gpu, side->own_stream);
}

static primuscomm_status clear(comm_gpu_side *side, void *memory, size_t bytes)
{
    AUTO_FREE char *zeros = NULL;
    ALLOCATE(zeros, bytes);
    return comm_side_upload(side, memory, zeros, bytes);
}

primuscomm_status comm_side_alloc_zeros(comm_gpu_side *side, comm_memory_kind kind, size_t bytes,
                                        void *memory)
{
    void *start;
    TRY(comm_side_alloc(side, kind, bytes, &start));
    memcpy(memory, &start, sizeof start);
    if (kind != MEMORY_PINNED)
        return clear(side, start, bytes);
    memset(start, 0, bytes);
    return PRIMUSCOMM_OK;
}

static bool is_this_process(const primuscomm_group *group, int32_t peer)
{
    return group->cards[peer].process == group->cards[group->rank].process;
}

static primuscomm_status with_cure(primuscomm_status status)
{
    return status == PRIMUSCOMM_OK ? status
                                   : FAIL(status,
                                          "%s; let each rank see all GPUs of its host, or set "
                                          "PRIMUSCOMM_GPU_IPC=0",
                                          primuscomm_last_error());
}

primuscomm_status comm_window_create(comm_gpu_side *side, size_t bytes, size_t zeros,
                                     comm_window *window)
{
    *window = (comm_window){.device = side->gpu->device};
    TRY(comm_side_alloc(side, MEMORY_WINDOW, ROUND_UP(bytes, WINDOW_UNIT), &window->address));
    bool *is_shared = &side->allocations.items[side->allocations.count - 1].is_shared;
    bool is_exported = false;
    for (int32_t peer = 0; peer < side->group->size; peer++) {
        *is_shared |= peer != side->group->rank && comm_is_near(side, peer);
        is_exported |= comm_is_near(side, peer) && !is_this_process(side->group, peer);
    }
    if (is_exported)
        TRY(with_cure(comm_gpu_export(side->gpu, window->address, &window->handle)));
    return clear(side, window->address, zeros);
}

static primuscomm_status map(comm_gpu_side *side, int32_t peer, const comm_window *window,
                             char **start)
{
    if (!is_this_process(side->group, peer)) {
        TRY(with_cure(comm_gpu_map(side->gpu, &window->handle, (void **)start)));
        return keep(side, (comm_allocation){*start, .is_mapped = true});
    }
    /* A process cannot map its own handle. */
    *start = window->address;
    bool shares_gpu = peer != side->group->rank && window->device == side->gpu->device;
    side->sharers += shares_gpu && !side->shares_gpu[peer];
    side->shares_gpu[peer] = shares_gpu;
    return with_cure(comm_gpu_enable_peer(side->gpu, (int)window->device));
}

static primuscomm_status trade(comm_call *call, const bool *chosen, const comm_window *own,
                               comm_window *all, size_t bytes)
{
    TRY(comm_prepare(call, 2 * (size_t)call->group->size));
    for (int32_t peer = 0; peer < call->group->size; peer++)
        if (!chosen || chosen[peer]) {
            comm_add_receive(call, peer, &all[peer], bytes);
            comm_add_send(call, peer, own, bytes);
        }
    return comm_flush(call);
}

primuscomm_status comm_window_share(comm_gpu_side *side, const comm_window *own, uint32_t signature,
                                    const bool *chosen, char **starts)
{
    comm_call call = comm_call_of(side->group, 'w', signature, 0);
    AUTO_FREE comm_window *all = NULL;
    ALLOCATE(all, side->group->size);
    TRY(trade(&call, chosen, own, all, sizeof *own));
    for (int32_t peer = 0; peer < side->group->size; peer++)
        if ((!chosen || chosen[peer]) && comm_is_near(side, peer))
            TRY(map(side, peer, &all[peer], &starts[peer]));
    /* No rank may go on, and perhaps end, before the others have mapped its window. */
    return trade(&call, chosen, own, all, 0);
}

void comm_side_unmap(comm_gpu_side *side)
{
    EACH (one, side->allocations)
        if (one->is_mapped)
            comm_gpu_unmap(side->gpu, one->memory);
}

void comm_side_free_memory(comm_gpu_side *side, bool alone)
{
    EACH (one, side->allocations)
        if (!one->is_mapped && (alone || !one->is_shared))
            comm_gpu_free(side->gpu, one->kind, one->memory);
    free(side->allocations.items);
}
