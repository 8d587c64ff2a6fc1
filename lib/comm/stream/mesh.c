/*
 * A window has the flags that each rank of the island writes, and then sets of slots. In a mesh for
 * dispatch those are the boards that the rank holds; in the others, an inbox for each of those
 * ranks.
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

comm_mesh_shape comm_mesh_shape_for(const comm_gpu_side *side, comm_mesh_kind kind, size_t bytes)
{
    size_t ranks = side->group->size;
    /* For each other island, a dispatch has a board, an inbox and an outbox. */
    size_t slots = SLOTS * (kind == MESH_DISPATCH ? 3 * (size_t)side->islands.count - 2 : ranks);
    size_t channels = ranks <= 32 ? MOST_CHANNELS : ranks <= 128 ? 16 : 8, slot = USUAL_SLOT;
    while (slot > SMALL_SLOT && slots * channels * slot > USUAL_BYTES)
        slot /= 2;
    while (slot < bytes)
        slot *= 2;
    channels = MAX(MIN(channels, MOST_BYTES / (slots * slot)), 1);
    return (comm_mesh_shape){kind, (int32_t)slot, (int32_t)channels};
}

static int32_t island_size(const comm_islands *islands, int32_t island)
{
    return islands->starts[island + 1] - islands->starts[island];
}

/* The rank of an island that has a source's tokens for it. On its own island that is the source;
 * elsewhere it has the same place, and so is on the same rail. */
static int32_t holder_of(const comm_islands *islands, int32_t source, int32_t island)
{
    return islands->members[islands->starts[island] +
                            islands->place_of_rank[source] % island_size(islands, island)];
}

static int32_t boards_before(const comm_islands *islands, int32_t holder, int32_t source)
{
    int32_t count = 0;
    while (source--)
        count += holder_of(islands, source, islands->of_rank[holder]) == holder;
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

static int32_t neighbours(const comm_gpu_side *side)
{
    return island_size(&side->islands, side->islands.of_rank[side->group->rank]);
}

static char *set_in(const comm_gpu_side *side, const comm_mesh *mesh, int32_t owner, int32_t index)
{
    return mesh->starts[owner] + neighbours(side) * flag_bytes(mesh) + index * set_bytes(mesh);
}

static primuscomm_status create(comm_gpu_side *side, comm_mesh *mesh)
{
    const primuscomm_group *group = side->group;
    ALLOCATE(mesh->starts, group->size);
    ALLOCATE(mesh->links, group->size);
    ALLOCATE(mesh->is_connected, group->size);
    ALLOCATE(mesh->remote, group->size);
    size_t flags = neighbours(side) * flag_bytes(mesh);
    size_t sets = mesh->kind == MESH_DISPATCH
                      ? boards_before(&side->islands, group->rank, group->size)
                      : neighbours(side);
    TRY(comm_window_create(side, flags + sets * set_bytes(mesh), flags, &mesh->window));
    size_t count = (size_t)mesh->view.channels * group->size;
    uint64_t *words;
    TRY(comm_side_alloc_zeros(side, MEMORY_PRIVATE, (4 * count + MOST_CHANNELS) * sizeof *words,
                              &words));
    mesh->view.cursors = (mesh_cursors){words, words + count, (char **)(words + 2 * count),
                                        (char **)(words + 3 * count), words + 4 * count};
    return comm_side_alloc_zeros(side, MEMORY_PRIVATE, group->size * sizeof(mesh_link),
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

static primuscomm_status link_through_proxy(comm_gpu_side *side, comm_mesh *mesh, int32_t peer)
{
    primuscomm_group *group = side->group;
    const comm_islands *islands = &side->islands;
    mesh_link *link = &mesh->links[peer];
    bool all = mesh->kind != MESH_DISPATCH;
    link->remote = true;
    link->sends = all || holder_of(islands, group->rank, islands->of_rank[peer]) == peer;
    link->hears = all || holder_of(islands, peer, islands->of_rank[group->rank]) == group->rank;
    if (!link->sends && !link->hears)
        return PRIMUSCOMM_OK;
    const comm_transport *transport = group->peers[peer].transport;
    bool is_direct = transport->reads_gpu_memory &&
                     transport->reads_gpu_memory(group, peer, side->gpu->vendor->backend);
    /* What arrives lands in host memory: a running kernel may not see what a NIC has written into
     * its GPU. */
    char *pinned;
    TRY(comm_side_alloc(side, MEMORY_PINNED,
                        2 * flag_bytes(mesh) +
                            (link->hears + (link->sends && !is_direct)) * set_bytes(mesh),
                        &pinned));
    link->told = memset(pinned, 0, 2 * flag_bytes(mesh));
    link->heard = link->told + mesh->view.channels;
    link->in = pinned + 2 * flag_bytes(mesh);
    link->out = link->in + link->hears * set_bytes(mesh);
    if (link->sends && is_direct)
        TRY(comm_side_alloc(side, MEMORY_WINDOW, set_bytes(mesh), &link->out));
    comm_remote_link *remote;
    ALLOCATE(remote, 1);
    *remote = (comm_remote_link){*link, is_direct};
    mesh->remote[peer] = remote;
    return comm_proxy_serve(side, peer);
}

static void link_through_windows(const comm_gpu_side *side, comm_mesh *mesh, int32_t peer)
{
    int32_t rank = side->group->rank;
    const int32_t *places = side->islands.place_of_rank;
    mesh_link *link = &mesh->links[peer];
    link->sends = link->hears = true;
    link->told = (channel_flags *)(mesh->starts[peer] + places[rank] * flag_bytes(mesh));
    link->heard = (channel_flags *)(mesh->starts[rank] + places[peer] * flag_bytes(mesh));
    link->out = set_in(side, mesh, peer, mesh->kind == MESH_DISPATCH ? 0 : places[rank]);
    link->in = set_in(side, mesh, rank, mesh->kind == MESH_DISPATCH ? 0 : places[peer]);
}

/* Kernels may be reading the other links, so only runs of new ones are written. */
static primuscomm_status upload_links(comm_gpu_side *side, const comm_mesh *mesh, const bool *fresh)
{
    for (int32_t first = 0, end; first < mesh->view.ranks; first = end + 1) {
        for (end = first; end < mesh->view.ranks && fresh[end];)
            end++;
        if (end > first)
            TRY(comm_side_upload(side, (mesh_link *)mesh->view.links + first, mesh->links + first,
                                 (end - first) * sizeof(mesh_link)));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status connect_peers(comm_gpu_side *side, comm_mesh *mesh, const bool *fresh)
{
    const comm_islands *islands = &side->islands;
    /* The proxy must know a link before the peer can send on it. */
    for (int32_t peer = 0; peer < mesh->view.ranks; peer++)
        if (fresh[peer] && !comm_is_near(side, peer))
            TRY(link_through_proxy(side, mesh, peer));
    TRY(comm_window_share(side, &mesh->window, mesh->number, fresh, mesh->starts));
    for (int32_t peer = 0; peer < mesh->view.ranks; peer++) {
        if (!fresh[peer])
            continue;
        if (comm_is_near(side, peer))
            link_through_windows(side, mesh, peer);
        int32_t holder = holder_of(islands, peer, islands->of_rank[mesh->view.rank]);
        if (mesh->kind == MESH_DISPATCH)
            mesh->links[peer].board =
                set_in(side, mesh, holder, boards_before(islands, holder, peer));
        mesh->links[peer].host = islands->of_rank[peer];
        mesh->is_connected[peer] = true;
        mesh->connected++;
    }
    return upload_links(side, mesh, fresh);
}

static primuscomm_status add_mesh(comm_gpu_side *side, comm_mesh_shape shape, int32_t number)
{
    comm_mesh *mesh;
    ALLOCATE(mesh, 1);
    *mesh = (comm_mesh){shape.kind,
                        number,
                        {.watch = side->watch,
                         side->group->rank,
                         side->group->size,
                         shape.slot_bytes,
                         shape.channels}};
    primuscomm_status status = create(side, mesh);
    if (status != PRIMUSCOMM_OK)
        return comm_mesh_free(mesh), status;
    side->meshes[number] = mesh;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_mesh_get(const comm_gpu_call *call, comm_mesh_shape shape,
                                const bool *wanted, comm_mesh **mesh)
{
    comm_gpu_side *side = call->side;
    int32_t number = (int32_t)shape.kind * SLOT_SIZES + __builtin_ctz(shape.slot_bytes);
    int32_t ranks = side->group->size;
    if (!side->meshes[number])
        TRY(comm_require_no_capture(call) ?: add_mesh(side, shape, number));
    *mesh = side->meshes[number];
    if ((*mesh)->connected == ranks)
        return PRIMUSCOMM_OK;
    bool fresh[ranks], any = false;
    memset(fresh, 0, sizeof fresh);
    for (int32_t peer = 0; peer < ranks; peer++)
        any |= fresh[peer] =
            !(*mesh)->is_connected[peer] && (!wanted || wanted[peer] || peer == side->group->rank);
    return any ? comm_require_no_capture(call) ?: connect_peers(side, *mesh, fresh) : PRIMUSCOMM_OK;
}
