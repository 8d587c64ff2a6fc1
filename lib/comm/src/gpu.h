/* One GPU of either vendor, with the kernels loaded on it. */
#pragma once

#include "../kernels/arguments.h"
#include "runtime.h"

#include <stdbool.h>

#define KERNEL_ENUMERATOR(name, arguments) KERNEL_##name,
typedef enum { FOR_EACH_KERNEL(KERNEL_ENUMERATOR) KERNEL_COUNT } comm_kernel;

typedef struct comm_vendor comm_vendor;

typedef struct {
    const comm_vendor *vendor;
    comm_runtime runtime;
    int device;
    void *context; /* CUDA only */
    void *module;
    void *kernels[KERNEL_COUNT];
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

primuscomm_status comm_gpu_open(const comm_vendor *vendor, int ordinal, comm_gpu **opened);
void comm_gpu_close(comm_gpu *gpu);
primuscomm_status comm_gpu_alloc(comm_gpu *gpu, size_t bytes, void **memory);
primuscomm_status comm_gpu_free(comm_gpu *gpu, void *memory);
primuscomm_status comm_gpu_copy(comm_gpu *gpu, void *to, const void *from, size_t bytes,
                                primuscomm_stream stream);
primuscomm_status comm_gpu_synchronize(comm_gpu *gpu, primuscomm_stream stream);
primuscomm_status comm_gpu_launch(comm_gpu *gpu, comm_kernel kernel, int32_t blocks,
                                  void *arguments, primuscomm_stream stream);
/* The grid for a kernel that strides over `items`. */
int32_t comm_gpu_blocks(int64_t items, int32_t per_block);

primuscomm_status comm_gpu_export(comm_gpu *gpu, void *memory, comm_ipc_handle *handle);
/* Maps another process's allocation. */
primuscomm_status comm_gpu_map(comm_gpu *gpu, const comm_ipc_handle *handle, void **memory);
void comm_gpu_unmap(comm_gpu *gpu, void *memory);
bool comm_gpu_is_capturing(comm_gpu *gpu, primuscomm_stream stream);
