#include "windows.h"

/* CUDA exports whole blocks of this size, so a smaller allocation would expose its neighbours. */
enum { WINDOW_UNIT = 2 << 20 };

static primuscomm_status keep(comm_gpu_state *state, comm_allocation allocation)
{
    PUSH(state->allocations, allocation);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_state_alloc(comm_gpu_state *state, comm_memory_kind kind, size_t bytes,
                                   void *memory)
{
    void *start;
    TRY(comm_gpu_alloc(state->gpu, kind, bytes, &start));
    memcpy(memory, &start, sizeof start);
    return keep(state, (comm_allocation){start, kind});
}

primuscomm_status comm_state_upload(comm_gpu_state *state, void *to, const void *from, size_t bytes)
{
    if (bytes)
        TRY(comm_gpu_copy(state->gpu, to, from, bytes, state->own_stream));
    return comm_gpu_synchronize(state->gpu, state->own_stream);
}

static primuscomm_status clear(comm_gpu_state *state, void *memory, size_t bytes)
{
    AUTO_FREE char *zeros = NULL;
    ALLOCATE(zeros, bytes);
    return comm_state_upload(state, memory, zeros, bytes);
}

primuscomm_status comm_state_alloc_zeros(comm_gpu_state *state, comm_memory_kind kind, size_t bytes,
                                         void *memory)
{
    void *start;
    TRY(comm_state_alloc(state, kind, bytes, &start));
    memcpy(memory, &start, sizeof start);
    if (kind != MEMORY_PINNED)
        return clear(state, start, bytes);
    memset(start, 0, bytes);
    return PRIMUSCOMM_OK;
}

static bool is_this_process(const primuscomm_group *group, int32_t peer)
{
    return group->peer_info[peer].process == group->peer_info[group->rank].process;
}

static primuscomm_status with_hint(primuscomm_status status)
{
    return status == PRIMUSCOMM_OK ? status
                                   : FAIL(status,
                                          "%s; let each rank see all GPUs of its host, or set "
                                          "PRIMUSCOMM_GPU_IPC=0",
                                          primuscomm_last_error());
}

primuscomm_status comm_window_create(comm_gpu_state *state, size_t bytes, size_t zeros,
                                     comm_window *window)
{
    *window = (comm_window){.device = state->gpu->device};
    TRY(comm_state_alloc(state, MEMORY_WINDOW, ROUND_UP(bytes, WINDOW_UNIT), &window->address));
    bool *is_shared = &state->allocations.items[state->allocations.count - 1].is_shared;
    bool is_exported = false;
    for (int32_t peer = 0; peer < state->group->size; peer++) {
        *is_shared |= peer != state->group->rank && comm_shares_domain(state, peer);
        is_exported |= comm_shares_domain(state, peer) && !is_this_process(state->group, peer);
    }
    if (is_exported)
        TRY(with_hint(comm_gpu_export(state->gpu, window->address, &window->handle)));
    return clear(state, window->address, zeros);
}

static primuscomm_status map(comm_gpu_state *state, int32_t peer, const comm_window *window,
                             char **start)
{
    if (!is_this_process(state->group, peer)) {
        TRY(with_hint(comm_gpu_map(state->gpu, &window->handle, (void **)start)));
        return keep(state, (comm_allocation){*start, .is_mapped = true});
    }
    /* A process cannot open its own IPC handle. */
    *start = window->address;
    bool shares_gpu = peer != state->group->rank && window->device == state->gpu->device;
    state->sharers += shares_gpu && !state->shares_gpu[peer];
    state->shares_gpu[peer] = shares_gpu;
    return with_hint(comm_gpu_enable_peer(state->gpu, (int)window->device));
}

static primuscomm_status exchange_handles(comm_call *call, const bool *chosen,
                                          const comm_window *own, comm_window *all, size_t bytes)
{
    TRY(comm_prepare(call, 2 * (size_t)call->group->size));
    for (int32_t peer = 0; peer < call->group->size; peer++)
        if (!chosen || chosen[peer]) {
            comm_add_receive(call, peer, &all[peer], bytes);
            comm_add_send(call, peer, own, bytes);
        }
    return comm_flush(call);
}

primuscomm_status comm_window_share(comm_gpu_state *state, const comm_window *own,
                                    uint32_t signature, const bool *chosen, char **starts)
{
    comm_call call = comm_call_of(state->group, 'w', signature, 0);
    AUTO_FREE comm_window *all = NULL;
    ALLOCATE(all, state->group->size);
    TRY(exchange_handles(&call, chosen, own, all, sizeof *own));
    for (int32_t peer = 0; peer < state->group->size; peer++)
        if ((!chosen || chosen[peer]) && comm_shares_domain(state, peer))
            TRY(map(state, peer, &all[peer], &starts[peer]));
    /* No rank may go on, and perhaps end, before the others have mapped its window. */
    return exchange_handles(&call, chosen, own, all, 0);
}

void comm_state_unmap(comm_gpu_state *state)
{
    EACH (one, state->allocations)
        if (one->is_mapped)
            comm_gpu_unmap(state->gpu, one->memory);
}

void comm_state_free_memory(comm_gpu_state *state, bool alone)
{
    EACH (one, state->allocations)
        if (!one->is_mapped && (alone || !one->is_shared))
            comm_gpu_free(state->gpu, one->kind, one->memory);
    free(state->allocations.items);
}
