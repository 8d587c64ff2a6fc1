/*
 * A window holds the flags that each rank of the IPC domain writes, and then sets of slots. In a
 * mesh for dispatch, there is a staging set for each source rank that this rank relays. In the
 * other meshes, there is an inbox for each rank of the domain.
 */
#include "mesh.h"

#include "../group/transport.h"
#include "proxy.h"

enum {
    USUAL_BYTES = 64 << 20,
    MOST_BYTES = 1 << 30,
    SMALL_SLOT = 16 << 10,
    USUAL_SLOT = 128 << 10
};

comm_mesh_shape comm_mesh_shape_for(const comm_gpu_state *state, comm_mesh_kind kind, size_t bytes)
{
    size_t ranks = state->group->size;
    /* For each other IPC domain, a dispatch needs a staging set, an inbox and an outbox. */
    size_t slots = SLOTS * (kind == MESH_DISPATCH ? 3 * (size_t)state->domains.count - 2 : ranks);
    size_t channels = ranks <= 32 ? MOST_CHANNELS : ranks <= 128 ? 16 : 8, slot = USUAL_SLOT;
    while (slot > SMALL_SLOT && slots * channels * slot > USUAL_BYTES)
        slot /= 2;
    while (slot < bytes)
        slot *= 2;
    channels = MAX(MIN(channels, MOST_BYTES / (slots * slot)), 1);
    return (comm_mesh_shape){kind, (int32_t)slot, (int32_t)channels};
}

static int32_t domain_size(const comm_ipc_domains *domains, int32_t domain)
{
    return domains->starts[domain + 1] - domains->starts[domain];
}

/* The rank that stages a source's tokens for an IPC domain. In the source's own domain that is the
 * source. In another it is the rank with the same local index, which is on the same rail. */
static int32_t relay_of(const comm_ipc_domains *domains, int32_t source, int32_t domain)
{
    return domains->members[domains->starts[domain] +
                            domains->index_of_rank[source] % domain_size(domains, domain)];
}

static int32_t staging_sets_before(const comm_ipc_domains *domains, int32_t relay, int32_t source)
{
    int32_t count = 0;
    while (source--)
        count += relay_of(domains, source, domains->of_rank[relay]) == relay;
    return count;
}

static size_t set_bytes(const comm_mesh *mesh)
{
    return (size_t)mesh->view.channels * SLOTS * mesh->view.slot_bytes;
}

static size_t flag_bytes(const comm_mesh *mesh)
{
    return mesh->view.channels * sizeof(channel_flags);
}

static int32_t neighbours(const comm_gpu_state *state)
{
    return domain_size(&state->domains, state->domains.of_rank[state->group->rank]);
}

static char *set_in(const comm_gpu_state *state, const comm_mesh *mesh, int32_t owner,
                    int32_t index)
{
    return mesh->starts[owner] + neighbours(state) * flag_bytes(mesh) + index * set_bytes(mesh);
}

static primuscomm_status create(comm_gpu_state *state, comm_mesh *mesh)
{
    const primuscomm_group *group = state->group;
    ALLOCATE(mesh->starts, group->size);
    ALLOCATE(mesh->links, group->size);
    ALLOCATE(mesh->is_connected, group->size);
    ALLOCATE(mesh->remote, group->size);
    size_t flags = neighbours(state) * flag_bytes(mesh);
    size_t sets = mesh->kind == MESH_DISPATCH
                      ? staging_sets_before(&state->domains, group->rank, group->size)
                      : neighbours(state);
    TRY(comm_window_create(state, flags + sets * set_bytes(mesh), flags, &mesh->window));
    size_t count = (size_t)mesh->view.channels * group->size;
    uint64_t *words;
    TRY(comm_state_alloc_zeros(state, MEMORY_PRIVATE, (4 * count + MOST_CHANNELS) * sizeof *words,
                               &words));
    mesh->view.cursors = (mesh_cursors){words, words + count, (char **)(words + 2 * count),
                                        (char **)(words + 3 * count), words + 4 * count};
    return comm_state_alloc_zeros(state, MEMORY_PRIVATE, group->size * sizeof(mesh_link),
                                  &mesh->view.links);
}

void comm_mesh_free(comm_mesh *mesh)
{
    if (!mesh)
        return;
    for (int32_t peer = 0; mesh->remote && peer < mesh->view.ranks; peer++)
        free(mesh->remote[peer]);
    free(mesh->remote);
    free(mesh->is_connected);
    free(mesh->links);
    free(mesh->starts);
    free(mesh);
}

static primuscomm_status link_through_proxy(comm_gpu_state *state, comm_mesh *mesh, int32_t peer)
{
    primuscomm_group *group = state->group;
    const comm_ipc_domains *domains = &state->domains;
    mesh_link *link = &mesh->links[peer];
    bool all = mesh->kind != MESH_DISPATCH;
    link->remote = true;
    link->sends = all || relay_of(domains, group->rank, domains->of_rank[peer]) == peer;
    link->receives = all || relay_of(domains, peer, domains->of_rank[group->rank]) == group->rank;
    if (!link->sends && !link->receives)
        return PRIMUSCOMM_OK;
    const comm_transport *transport = group->peers[peer].transport;
    bool is_direct = transport->reads_gpu_memory &&
                     transport->reads_gpu_memory(group, peer, state->gpu->vendor->backend);
    /* Incoming data land in host memory, because a running kernel may not see what a NIC writes
     * into GPU memory. */
    char *pinned;
    TRY(comm_state_alloc(state, MEMORY_PINNED,
                         2 * flag_bytes(mesh) +
                             (link->receives + (link->sends && !is_direct)) * set_bytes(mesh),
                         &pinned));
    link->flags_out = memset(pinned, 0, 2 * flag_bytes(mesh));
    link->flags_in = link->flags_out + mesh->view.channels;
    link->in = pinned + 2 * flag_bytes(mesh);
    link->out = link->in + link->receives * set_bytes(mesh);
    if (link->sends && is_direct)
        TRY(comm_state_alloc(state, MEMORY_WINDOW, set_bytes(mesh), &link->out));
    comm_remote_link *remote;
    ALLOCATE(remote, 1);
    *remote = (comm_remote_link){*link, is_direct};
    mesh->remote[peer] = remote;
    return comm_proxy_serve(state, peer);
}

static void link_through_windows(const comm_gpu_state *state, comm_mesh *mesh, int32_t peer)
{
    int32_t rank = state->group->rank;
    const int32_t *places = state->domains.index_of_rank;
    mesh_link *link = &mesh->links[peer];
    link->sends = link->receives = true;
    link->flags_out = (channel_flags *)(mesh->starts[peer] + places[rank] * flag_bytes(mesh));
    link->flags_in = (channel_flags *)(mesh->starts[rank] + places[peer] * flag_bytes(mesh));
    link->out = set_in(state, mesh, peer, mesh->kind == MESH_DISPATCH ? 0 : places[rank]);
    link->in = set_in(state, mesh, rank, mesh->kind == MESH_DISPATCH ? 0 : places[peer]);
}

/* Kernels may be reading the other links, so only runs of new ones are written. */
static primuscomm_status upload_links(comm_gpu_state *state, const comm_mesh *mesh,
                                      const bool *fresh)
{
    for (int32_t first = 0, end; first < mesh->view.ranks; first = end + 1) {
        for (end = first; end < mesh->view.ranks && fresh[end];)
            end++;
        if (end > first)
            TRY(comm_state_upload(state, (mesh_link *)mesh->view.links + first, mesh->links + first,
                                  (end - first) * sizeof(mesh_link)));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status connect_peers(comm_gpu_state *state, comm_mesh *mesh, const bool *fresh)
{
    const comm_ipc_domains *domains = &state->domains;
    /* The proxy must know a link before the peer can send on it. */
    for (int32_t peer = 0; peer < mesh->view.ranks; peer++)
        if (fresh[peer] && !comm_shares_domain(state, peer))
            TRY(link_through_proxy(state, mesh, peer));
    TRY(comm_window_share(state, &mesh->window, mesh->number, fresh, mesh->starts));
    for (int32_t peer = 0; peer < mesh->view.ranks; peer++) {
        if (!fresh[peer])
            continue;
        if (comm_shares_domain(state, peer))
            link_through_windows(state, mesh, peer);
        int32_t relay = relay_of(domains, peer, domains->of_rank[mesh->view.rank]);
        if (mesh->kind == MESH_DISPATCH)
            mesh->links[peer].staging =
                set_in(state, mesh, relay, staging_sets_before(domains, relay, peer));
        mesh->links[peer].host = domains->of_rank[peer];
        mesh->is_connected[peer] = true;
        mesh->connected++;
    }
    return upload_links(state, mesh, fresh);
}

static primuscomm_status add_mesh(comm_gpu_state *state, comm_mesh_shape shape, int32_t number)
{
    comm_mesh *mesh;
    ALLOCATE(mesh, 1);
    *mesh = (comm_mesh){shape.kind,
                        number,
                        {.watch = state->watch,
                         state->group->rank,
                         state->group->size,
                         shape.slot_bytes,
                         shape.channels}};
    primuscomm_status status = create(state, mesh);
    if (status != PRIMUSCOMM_OK)
        return comm_mesh_free(mesh), status;
    state->meshes[number] = mesh;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_mesh_get(const comm_gpu_call *call, comm_mesh_shape shape,
                                const bool *wanted, comm_mesh **mesh)
{
    comm_gpu_state *state = call->state;
    int32_t number = (int32_t)shape.kind * SLOT_SIZES + __builtin_ctz(shape.slot_bytes);
    int32_t ranks = state->group->size;
    if (!state->meshes[number])
        TRY(comm_require_no_capture(call) ?: add_mesh(state, shape, number));
    *mesh = state->meshes[number];
    if ((*mesh)->connected == ranks)
        return PRIMUSCOMM_OK;
    bool fresh[ranks], any = false;
    memset(fresh, 0, sizeof fresh);
    for (int32_t peer = 0; peer < ranks; peer++)
        any |= fresh[peer] =
            !(*mesh)->is_connected[peer] && (!wanted || wanted[peer] || peer == state->group->rank);
    return any ? comm_require_no_capture(call) ?: connect_peers(state, *mesh, fresh)
               : PRIMUSCOMM_OK;
}
