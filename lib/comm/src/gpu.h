/*
 * One GPU of either vendor, with the kernels loaded on it.
 *
 * comm_gpu_close frees what comm_gpu_open returns, but not the memory that was allocated on the
 * GPU. Any thread may use an open GPU: each call makes it current, and then restores the thread's
 * own.
 */
#pragma once

#include "../kernels/arguments.h"
#include "runtime.h"

#include <stdbool.h>

#define KERNEL_ENUMERATOR(name, ...) KERNEL_##name,
typedef enum { FOR_EACH_KERNEL(KERNEL_ENUMERATOR) KERNEL_COUNT } comm_kernel;

typedef struct comm_vendor comm_vendor;

typedef struct {
    const comm_vendor *vendor;
    comm_runtime runtime;
    int device;
    void *context; /* CUDA only */
    void *module;
    void *kernels[KERNEL_COUNT];
    int most_threads[KERNEL_COUNT];
    int sm_count;
    char name[256];
} comm_gpu;

/* Where the vendors' interfaces differ by more than a name. */
struct comm_vendor {
    primuscomm_backend backend;
    const char *name;
    const char *arch_variable;
    primuscomm_status (*load)(comm_runtime *runtime);
    const char *(*describe)(const comm_gpu *gpu, int error);
    int (*copy)(const comm_gpu *gpu, void *to, const void *from, size_t bytes, void *stream);
    int (*alloc_window)(const comm_gpu *gpu, void **memory, size_t bytes);
    int (*enable_peer)(const comm_gpu *gpu, int device);
    unsigned pinned_flags;
    int sm_count_attribute;
    /* Make the GPU current on this thread, and give the caller's own choice back afterwards. */
    int (*enter)(const comm_gpu *gpu, int *previous);
    void (*leave)(const comm_gpu *gpu, int previous);
    /* Optional: hold the GPU's context while it is open. */
    int (*retain)(comm_gpu *gpu);
    void (*release)(comm_gpu *gpu);
};

extern const comm_vendor comm_cuda;
extern const comm_vendor comm_hip;

enum { CURRENT_GPU = -1 };

/* Loads and starts the runtime of `gpu->vendor`. It makes no context. */
primuscomm_status comm_gpu_count(comm_gpu *gpu, int *count);
primuscomm_status comm_gpu_open(const comm_vendor *vendor, int ordinal, comm_gpu **opened);
void comm_gpu_close(comm_gpu *gpu);

typedef enum {
    MEMORY_PRIVATE,
    MEMORY_WINDOW, /* other GPUs may use it while kernels run */
    MEMORY_PINNED, /* the host's, which kernels reach at the same address */
} comm_memory_kind;

primuscomm_status comm_gpu_alloc(comm_gpu *gpu, comm_memory_kind kind, size_t bytes, void **memory);
primuscomm_status comm_gpu_free(comm_gpu *gpu, comm_memory_kind kind, void *memory);
primuscomm_status comm_gpu_copy(comm_gpu *gpu, void *to, const void *from, size_t bytes,
                                primuscomm_stream stream);
primuscomm_status comm_gpu_synchronize(comm_gpu *gpu, primuscomm_stream stream);
primuscomm_status comm_gpu_launch(comm_gpu *gpu, comm_kernel kernel, int32_t blocks,
                                  void *arguments, primuscomm_stream stream);
primuscomm_status comm_gpu_launch_threads(comm_gpu *gpu, comm_kernel kernel, int32_t blocks,
                                          int32_t threads, void *arguments,
                                          primuscomm_stream stream);
/* The grid for a kernel that strides over `items`. */
int32_t comm_gpu_blocks(int64_t items, int32_t per_block);

primuscomm_status comm_gpu_export(comm_gpu *gpu, void *memory, comm_ipc_handle *handle);
/* Maps another process's allocation from its IPC handle. The caller unmaps it. */
primuscomm_status comm_gpu_map(comm_gpu *gpu, const comm_ipc_handle *handle, void **memory);
void comm_gpu_unmap(comm_gpu *gpu, void *memory);
/* Lets kernels use the memory of another GPU of this process. */
primuscomm_status comm_gpu_enable_peer(comm_gpu *gpu, int device);
/* Returns an id of the graph capture that the stream is in, or 0 outside a capture. */
uint64_t comm_gpu_capture(comm_gpu *gpu, primuscomm_stream stream);

/* Evaluates `call` with the GPU current, and gives the runtime's error number. */
#define ON_GPU(gpu, call)                                                                          \
    ({                                                                                             \
        int previous = 0;                                                                          \
        int outcome = (gpu)->vendor->enter(gpu, &previous);                                        \
        if (outcome == 0) {                                                                        \
            outcome = (call);                                                                      \
            (gpu)->vendor->leave(gpu, previous);                                                   \
        }                                                                                          \
        outcome;                                                                                   \
    })

primuscomm_status comm_gpu_check(const comm_gpu *gpu, const char *action, int error);
/* Calls a function of comm_runtime, and gives a status. */
#define GPU_CALL(gpu, action, function, ...)                                                       \
    comm_gpu_check(gpu, action, ON_GPU(gpu, (gpu)->runtime.function(__VA_ARGS__)))
