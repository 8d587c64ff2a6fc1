/*
 * The host's part of a mesh, whose device part is in kernels/mesh_state.h.
 *
 * A call's arguments alone choose its mesh, so all ranks agree on it, whether they replay a graph
 * or not. Larger rows take a new mesh. The GPU state owns every mesh until the group is left. The
 * calling thread creates and connects meshes, and the proxy thread reads them.
 */
#pragma once

#include "windows.h"

/* The proxy's view of a link to another IPC domain. */
typedef struct {
    mesh_link link;
    bool is_out_on_gpu;
    /* Only the proxy uses these: how many messages and releases of each channel it has
     * forwarded. */
    uint64_t forwarded[MOST_CHANNELS], freed[MOST_CHANNELS];
} comm_remote_link;

typedef struct comm_mesh {
    comm_mesh_kind kind;
    int32_t number;
    mesh_view view; /* with all its channels */
    comm_window window;
    char **starts;    /* of the windows, by rank */
    mesh_link *links; /* the host's copy */
    bool *is_connected;
    int32_t connected;
    comm_remote_link *_Atomic *remote; /* by rank */
} comm_mesh;

typedef struct {
    comm_mesh_kind kind;
    int32_t slot_bytes, channels;
} comm_mesh_shape;

/* The shape whose slots hold at least `bytes`, which must be at most LARGEST_SLOT. */
comm_mesh_shape comm_mesh_shape_for(const comm_gpu_state *state, comm_mesh_kind kind, size_t bytes);
#define LARGEST_SLOT ((size_t)1 << (SLOT_SIZES - 1))

/* Creates the mesh if it is missing, and its missing links to the `wanted` ranks. NULL means
 * all. */
primuscomm_status comm_mesh_get(const comm_gpu_call *call, comm_mesh_shape shape,
                                const bool *wanted, comm_mesh **mesh);
void comm_mesh_free(comm_mesh *mesh);

static inline primuscomm_status comm_mesh_of_collectives(const comm_gpu_call *call,
                                                         const bool *wanted, comm_mesh **mesh)
{
    return comm_mesh_get(call, comm_mesh_shape_for(call->state, MESH_COLLECTIVES, 0), wanted, mesh);
}

static inline mesh_view comm_mesh_view(const comm_mesh *mesh, int64_t channels, uint32_t signature)
{
    mesh_view view = mesh->view;
    view.channels = (int32_t)MAX(MIN(channels, view.channels), 1);
    view.signature = signature;
    return view;
}
