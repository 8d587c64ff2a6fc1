/* The CUDA driver API, in the primary context, which the CUDA runtime and PyTorch also use. */
#include "gpu.h"

enum { HOST_PORTABLE = 1, HOST_MAPPED = 2, MULTIPROCESSOR_COUNT = 16 };

static const comm_symbol symbols[] = {
    RUNTIME_SYMBOL(init, "cuInit"),
    RUNTIME_SYMBOL(device_count, "cuDeviceGetCount"),
    RUNTIME_SYMBOL(device_get, "cuDeviceGet"),
    RUNTIME_SYMBOL(device_name, "cuDeviceGetName"),
    RUNTIME_SYMBOL(device_address, "cuDeviceGetPCIBusId"),
    RUNTIME_SYMBOL(module_load, "cuModuleLoadData"),
    RUNTIME_SYMBOL(module_unload, "cuModuleUnload"),
    RUNTIME_SYMBOL(module_function, "cuModuleGetFunction"),
    RUNTIME_SYMBOL(launch, "cuLaunchKernel"),
    RUNTIME_SYMBOL(alloc, "cuMemAlloc_v2"),
    RUNTIME_SYMBOL(free, "cuMemFree_v2"),
    RUNTIME_SYMBOL(synchronize, "cuStreamSynchronize"),
    RUNTIME_SYMBOL(current_device, "cuCtxGetDevice"),
    RUNTIME_SYMBOL(synchronize_all, "cuCtxSynchronize"),
    RUNTIME_SYMBOL(swap_capture_mode, "cuThreadExchangeStreamCaptureMode"),
    RUNTIME_SYMBOL(capture_info, "cuStreamGetCaptureInfo"),
    RUNTIME_SYMBOL(device_attribute, "cuDeviceGetAttribute"),
    RUNTIME_SYMBOL(function_attribute, "cuFuncGetAttribute"),
    RUNTIME_SYMBOL(alloc_pinned, "cuMemHostAlloc"),
    RUNTIME_SYMBOL(free_pinned, "cuMemFreeHost"),
    RUNTIME_SYMBOL(stream_create, "cuStreamCreate"),
    RUNTIME_SYMBOL(stream_destroy, "cuStreamDestroy_v2"),
    RUNTIME_SYMBOL(stream_wait_event, "cuStreamWaitEvent"),
    RUNTIME_SYMBOL(event_create, "cuEventCreate"),
    RUNTIME_SYMBOL(event_destroy, "cuEventDestroy_v2"),
    RUNTIME_SYMBOL(event_record, "cuEventRecord"),
    RUNTIME_SYMBOL(event_query, "cuEventQuery"),
    RUNTIME_SYMBOL(event_synchronize, "cuEventSynchronize"),
    RUNTIME_SYMBOL(ipc_export, "cuIpcGetMemHandle"),
    RUNTIME_SYMBOL(ipc_open, "cuIpcOpenMemHandle_v2"),
    RUNTIME_SYMBOL(ipc_close, "cuIpcCloseMemHandle"),
    RUNTIME_SYMBOL(cuda.error_string, "cuGetErrorString"),
    RUNTIME_SYMBOL(cuda.copy, "cuMemcpyAsync"),
    RUNTIME_SYMBOL(cuda.retain_context, "cuDevicePrimaryCtxRetain"),
    RUNTIME_SYMBOL(cuda.release_context, "cuDevicePrimaryCtxRelease_v2"),
    RUNTIME_SYMBOL(cuda.push_context, "cuCtxPushCurrent_v2"),
    RUNTIME_SYMBOL(cuda.pop_context, "cuCtxPopCurrent_v2"),
    RUNTIME_SYMBOL(cuda.enable_peer, "cuCtxEnablePeerAccess"),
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

/* The driver keeps a stack of contexts, so the previous one need not be saved. */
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

static int alloc_window(const comm_gpu *gpu, void **memory, size_t bytes)
{
    return gpu->runtime.alloc(memory, bytes);
}

static int enable_peer(const comm_gpu *gpu, int device)
{
    void *context;
    int error = gpu->runtime.cuda.retain_context(&context, device);
    if (error)
        return error;
    error = gpu->runtime.cuda.enable_peer(context, 0);
    gpu->runtime.cuda.release_context(device);
    return error;
}

const comm_vendor comm_cuda = {
    .backend = PRIMUSCOMM_CUDA,
    .name = "CUDA",
    .arch_variable = "CUDAARCHS",
    .load = load,
    .describe = describe,
    .copy = copy,
    .alloc_window = alloc_window,
    .enable_peer = enable_peer,
    .pinned_flags = HOST_PORTABLE | HOST_MAPPED,
    .sm_count_attribute = MULTIPROCESSOR_COUNT,
    .enter = enter,
    .leave = leave,
    .retain = retain,
    .release = release,
};
