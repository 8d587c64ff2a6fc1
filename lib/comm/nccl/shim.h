/*
 * The internals of libprimuscomm-nccl, which offers NCCL's and RCCL's interface through LD_PRELOAD.
 *
 * With a real library, communicators are that library's, and only the calls that an execution plan
 * serves are handled here. Without one, libprimuscomm serves every call that it can.
 *
 * A global, locked list owns each shim_comm, which owns its group and its device. Any thread may
 * look one up. shim_comm_free waits until no thread is inside a call on it.
 */
#pragma once

#include "../src/error.h"

#include <pthread.h>

#define EXPORTED __attribute__((visibility("default")))

/* The numbers of nccl.h, which cannot be included without a GPU toolkit. */
typedef enum {
    NCCL_SUCCESS,
    NCCL_GPU_ERROR,
    NCCL_SYSTEM_ERROR,
    NCCL_INTERNAL_ERROR,
    NCCL_INVALID_ARGUMENT,
    NCCL_INVALID_USAGE,
    NCCL_REMOTE_ERROR,
    NCCL_IN_PROGRESS
} nccl_result;

typedef struct shim_comm {
    struct shim_comm *next;
    void *handle; /* as the caller knows it */
    int rank, size, gpu;
    primuscomm_group *group; /* above the real library, it is joined when a plan may first serve */
    primuscomm_device *device;
    _Atomic int users; /* threads within a call */
} shim_comm;

typedef enum {
    /* The first four are those of primuscomm_collective. */
    CALL_ALLREDUCE,
    CALL_ALLGATHER,
    CALL_REDUCE_SCATTER,
    CALL_ALLTOALL,
    CALL_BROADCAST,
    CALL_REDUCE,
    CALL_GATHER,
    CALL_SCATTER,
    CALL_SEND,
    CALL_RECEIVE,
    CALL_JOIN,
    CALL_SPLIT,
} shim_call_kind;

typedef struct {
    shim_call_kind kind;
    const void *from;
    void *to;
    size_t count;
    int type, op;
    int rank; /* the root, the peer, or a split's color */
    void *stream;
    shim_comm *comm;
    primuscomm_id id;
} shim_call;

/* Whether calls go to a real library: there is one, and a GPU for it. */
bool shim_forwards(void);
/* NULL if there is no real library, or it lacks the function. */
void *shim_real(const char *name);
/* Calls the real function with up to eleven integers and pointers, or refuses. */
nccl_result shim_forward(const char *name, const uintptr_t *words);
#define FORWARD(name, ...) shim_forward(name, (const uintptr_t[11]){__VA_ARGS__})
#define WORD(value) ((uintptr_t)(value))

nccl_result shim_result(primuscomm_status status);
nccl_result shim_refuse(const char *name);

/* A `gpu` of -1 means this thread's current GPU. */
primuscomm_status shim_comm_new(void *real, int rank, int size, int gpu, shim_comm **comm);
/* NULL for a handle that has no entry. */
shim_comm *shim_comm_find(const void *handle);
/* Above the real library, it makes the entry on first use. */
primuscomm_status shim_comm_of(void *handle, shim_comm **comm);
void shim_comm_free(shim_comm *comm);

/* Runs the call now, or defers it to ncclGroupEnd. */
nccl_result shim_submit(shim_call call);
/* These run one communicator's deferred calls, without and with a real library. */
nccl_result shim_run(const shim_call *calls, size_t count);
nccl_result shim_run_above_real(const shim_call *calls, size_t count);
primuscomm_status shim_request_of(const shim_call *call, const primuscomm_queue *queue,
                                  primuscomm_request *request);
nccl_result shim_forward_call(void *handle, const shim_call *call);
