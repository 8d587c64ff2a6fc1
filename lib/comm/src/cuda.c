/* The CUDA driver API, in the primary context, which the CUDA runtime and PyTorch also use. */
#include "gpu.h"

static const comm_symbol symbols[] = {
    RUNTIME_SYMBOL(init, "cuInit"),
    RUNTIME_SYMBOL(device_count, "cuDeviceGetCount"),
    RUNTIME_SYMBOL(device_get, "cuDeviceGet"),
    RUNTIME_SYMBOL(device_name, "cuDeviceGetName"),
    RUNTIME_SYMBOL(module_load, "cuModuleLoadData"),
    RUNTIME_SYMBOL(module_unload, "cuModuleUnload"),
    RUNTIME_SYMBOL(module_function, "cuModuleGetFunction"),
    RUNTIME_SYMBOL(launch, "cuLaunchKernel"),
    RUNTIME_SYMBOL(alloc, "cuMemAlloc_v2"),
    RUNTIME_SYMBOL(free, "cuMemFree_v2"),
    RUNTIME_SYMBOL(synchronize, "cuStreamSynchronize"),
    RUNTIME_SYMBOL(current_device, "cuCtxGetDevice"),
    RUNTIME_SYMBOL(is_capturing, "cuStreamIsCapturing"),
    RUNTIME_SYMBOL(ipc_export, "cuIpcGetMemHandle"),
    RUNTIME_SYMBOL(ipc_open, "cuIpcOpenMemHandle_v2"),
    RUNTIME_SYMBOL(ipc_close, "cuIpcCloseMemHandle"),
    RUNTIME_SYMBOL(cuda.error_string, "cuGetErrorString"),
    RUNTIME_SYMBOL(cuda.copy, "cuMemcpyAsync"),
    RUNTIME_SYMBOL(cuda.retain_context, "cuDevicePrimaryCtxRetain"),
    RUNTIME_SYMBOL(cuda.release_context, "cuDevicePrimaryCtxRelease_v2"),
    RUNTIME_SYMBOL(cuda.push_context, "cuCtxPushCurrent_v2"),
    RUNTIME_SYMBOL(cuda.pop_context, "cuCtxPopCurrent_v2"),
    {NULL, 0},
};

static primuscomm_status load(comm_runtime *runtime)
{
    return comm_runtime_load(runtime, (const char *[]){"libcuda.so.1", NULL}, symbols);
}

static const char *describe(const comm_gpu *gpu, int error)
{
    const char *text = NULL;
    gpu->runtime.cuda.error_string(error, &text);
    return text ? text : "unknown error";
}

static int copy(const comm_gpu *gpu, void *to, const void *from, size_t bytes, void *stream)
{
    return gpu->runtime.cuda.copy(to, from, bytes, stream);
}

/* The driver keeps a stack of contexts, so there is nothing to remember. */
static int enter(const comm_gpu *gpu, __attribute__((unused)) int *previous)
{
    return gpu->runtime.cuda.push_context(gpu->context);
}

static void leave(const comm_gpu *gpu, __attribute__((unused)) int previous)
{
    void *popped;
    gpu->runtime.cuda.pop_context(&popped);
}

static int retain(comm_gpu *gpu)
{
    return gpu->runtime.cuda.retain_context(&gpu->context, gpu->device);
}

static void release(comm_gpu *gpu)
{
    gpu->runtime.cuda.release_context(gpu->device);
}

const comm_vendor comm_cuda = {
    .backend = PRIMUSCOMM_CUDA,
    .name = "CUDA",
    .arch_variable = "CUDAARCHS",
    .load = load,
    .describe = describe,
    .copy = copy,
    .enter = enter,
    .leave = leave,
    .retain = retain,
    .release = release,
};
