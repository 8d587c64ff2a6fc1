/*
 * What a group keeps for its GPU: IPC domains, meshes, memory and the order of launches.
 *
 * The group's first call on a GPU creates it, and the group owns it. It borrows the GPU. The
 * calling thread changes it. The proxy and watchdog threads read it, and may record a failure.
 */
#pragma once

#include "../group/exchange.h"
#include "../src/device.h"

typedef enum { MESH_COLLECTIVES, MESH_DISPATCH, MESH_COMBINE, MESH_KINDS } comm_mesh_kind;

/* A mesh is known by its kind and the logarithm of its slots' size. */
enum { SLOT_SIZES = 31, MESH_NUMBERS = MESH_KINDS * SLOT_SIZES };

/* An IPC domain is a set of ranks that map each other's windows: a host, or without IPC one
 * rank. */
typedef struct {
    int32_t count;
    int32_t *of_rank, *index_of_rank;
    int32_t *members, *starts; /* domain i has members[starts[i]] up to members[starts[i + 1]] */
} comm_ipc_domains;

typedef struct {
    void *memory;
    comm_memory_kind kind;
    bool is_shared, is_mapped; /* with other ranks, or from another process */
} comm_allocation;

/* The end of the latest call outside a capture, or within one. */
typedef struct {
    void *event;
    primuscomm_stream stream;
    uint64_t capture;
    bool is_set;
} comm_last_call;

/* A dispatch or a combine that has only sent. */
typedef struct {
    uint64_t ticket, capture;
    union {
        mesh_view mesh;
        dispatch_arguments dispatch;
        combine_arguments combine;
    };
} comm_deferred;

typedef struct comm_gpu_state {
    primuscomm_group *group;
    comm_gpu *gpu;
    comm_ipc_domains domains;
    primuscomm_stream own_stream; /* for the setup, and for calls that wait */
    void *handover;               /* an event, from the caller's stream to that one */
    LIST(comm_allocation) allocations;
    struct comm_mesh *_Atomic meshes[MESH_NUMBERS];
    struct comm_proxy *proxy;
    bool *shares_gpu; /* by rank */
    int32_t sharers;

    comm_last_call last[2];
    comm_deferred deferred[MESH_KINDS];
    uint64_t tickets;
    comm_buffer scratch; /* on the device */

    watchdog_words *watch;
    pthread_t watchdog;
    atomic_bool is_ending;
    pthread_mutex_t mutex;            /* for `failure` */
    _Atomic primuscomm_status failed; /* why the kernels were stopped */
    char failure[ERROR_CAPACITY];
} comm_gpu_state;

/* One call's use of the GPU state. */
typedef struct {
    comm_gpu_state *state;
    primuscomm_stream stream;
    uint64_t capture; /* 0 outside one */
} comm_gpu_call;

primuscomm_status comm_gpu_call_begin(primuscomm_group *group, const primuscomm_queue *queue,
                                      comm_gpu_call *call);
/* Call this before anything that allocates, copies from the host, or waits. */
primuscomm_status comm_require_no_capture(const comm_gpu_call *call);
/* A call's work goes between these two, which keep the group's calls in order on any streams. */
primuscomm_status comm_gpu_call_follow(const comm_gpu_call *call);
primuscomm_status comm_gpu_call_end(const comm_gpu_call *call);
/* `view` is the first field of the kernel's arguments. It gets the sizes of the launch, which may
 * be lower than `blocks` and `threads`. */
primuscomm_status comm_launch_on_mesh(const comm_gpu_call *call, comm_kernel kernel,
                                      mesh_view *view, int32_t blocks, int32_t threads);
/* Runs the three functions above, for a call that is one kernel. */
primuscomm_status comm_enqueue(const comm_gpu_call *call, comm_kernel kernel, mesh_view *view);

/* Waits for the calls that were made outside captures. */
primuscomm_status comm_state_await_calls(comm_gpu_state *state);
/* If any call has been captured, it waits for the whole GPU, since a graph may be in any stream. */
primuscomm_status comm_state_await_graphs(comm_gpu_state *state);
bool comm_state_is_busy(comm_gpu_state *state);
