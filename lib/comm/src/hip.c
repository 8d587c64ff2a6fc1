/* The HIP runtime of ROCm 6 or 7. */
#include "gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { HIP_MEMCPY_DEFAULT = 4, DEVICE_UNCACHED = 3, MULTIPROCESSOR_COUNT = 63 };
enum { HOST_PORTABLE = 1, HOST_MAPPED = 2, HOST_COHERENT = 0x40000000 };

static const comm_symbol symbols[] = {
    RUNTIME_SYMBOL(init, "hipInit"),
    RUNTIME_SYMBOL(device_count, "hipGetDeviceCount"),
    RUNTIME_SYMBOL(device_get, "hipDeviceGet"),
    RUNTIME_SYMBOL(device_name, "hipDeviceGetName"),
    RUNTIME_SYMBOL(device_address, "hipDeviceGetPCIBusId"),
    RUNTIME_SYMBOL(module_load, "hipModuleLoadData"),
    RUNTIME_SYMBOL(module_unload, "hipModuleUnload"),
    RUNTIME_SYMBOL(module_function, "hipModuleGetFunction"),
    RUNTIME_SYMBOL(launch, "hipModuleLaunchKernel"),
    RUNTIME_SYMBOL(alloc, "hipMalloc"),
    RUNTIME_SYMBOL(free, "hipFree"),
    RUNTIME_SYMBOL(synchronize, "hipStreamSynchronize"),
    RUNTIME_SYMBOL(ipc_export, "hipIpcGetMemHandle"),
    RUNTIME_SYMBOL(ipc_open, "hipIpcOpenMemHandle"),
    RUNTIME_SYMBOL(ipc_close, "hipIpcCloseMemHandle"),
    RUNTIME_SYMBOL(hip.error_string, "hipGetErrorString"),
    RUNTIME_SYMBOL(hip.copy, "hipMemcpyAsync"),
    RUNTIME_SYMBOL(current_device, "hipGetDevice"),
    RUNTIME_SYMBOL(synchronize_all, "hipDeviceSynchronize"),
    RUNTIME_SYMBOL(swap_capture_mode, "hipThreadExchangeStreamCaptureMode"),
    RUNTIME_SYMBOL(capture_info, "hipStreamGetCaptureInfo"),
    RUNTIME_SYMBOL(device_attribute, "hipDeviceGetAttribute"),
    RUNTIME_SYMBOL(function_attribute, "hipFuncGetAttribute"),
    RUNTIME_SYMBOL(alloc_pinned, "hipHostMalloc"),
    RUNTIME_SYMBOL(free_pinned, "hipHostFree"),
    RUNTIME_SYMBOL(stream_create, "hipStreamCreateWithFlags"),
    RUNTIME_SYMBOL(stream_destroy, "hipStreamDestroy"),
    RUNTIME_SYMBOL(stream_wait_event, "hipStreamWaitEvent"),
    RUNTIME_SYMBOL(event_create, "hipEventCreateWithFlags"),
    RUNTIME_SYMBOL(event_destroy, "hipEventDestroy"),
    RUNTIME_SYMBOL(event_record, "hipEventRecord"),
    RUNTIME_SYMBOL(event_query, "hipEventQuery"),
    RUNTIME_SYMBOL(event_synchronize, "hipEventSynchronize"),
    RUNTIME_SYMBOL(hip.set_device, "hipSetDevice"),
    RUNTIME_SYMBOL(hip.alloc_with_flags, "hipExtMallocWithFlags"),
    RUNTIME_SYMBOL(hip.enable_peer, "hipDeviceEnablePeerAccess"),
    RUNTIME_SYMBOL(hip.take_last_error, "hipGetLastError"),
    {NULL, 0},
};

static primuscomm_status load(comm_runtime *runtime)
{
    const char *root = secure_getenv("ROCM_PATH");
    if (!root || !*root)
        root = "/opt/rocm";
    char rocm7[PATH_MAX];
    char rocm6[PATH_MAX];
    snprintf(rocm7, sizeof rocm7, "%s/lib/libamdhip64.so.7", root);
    snprintf(rocm6, sizeof rocm6, "%s/lib/libamdhip64.so.6", root);
    const char *libraries[] = {"libamdhip64.so.7", "libamdhip64.so.6", rocm7, rocm6, NULL};
    return comm_runtime_load(runtime, libraries, symbols);
}

static const char *describe(const comm_gpu *gpu, int error)
{
    return gpu->runtime.hip.error_string(error);
}

static int copy(const comm_gpu *gpu, void *to, const void *from, size_t bytes, void *stream)
{
    return gpu->runtime.hip.copy(to, from, bytes, HIP_MEMCPY_DEFAULT, stream);
}

static int enter(const comm_gpu *gpu, int *previous)
{
    int error = gpu->runtime.current_device(previous);
    return error || *previous == gpu->device ? error : gpu->runtime.hip.set_device(gpu->device);
}

static void leave(const comm_gpu *gpu, int previous)
{
    if (previous != gpu->device)
        gpu->runtime.hip.set_device(previous);
}

/* Memory from hipMalloc is coherent between GPUs only at kernel boundaries. */
static int alloc_window(const comm_gpu *gpu, void **memory, size_t bytes)
{
    return gpu->runtime.hip.alloc_with_flags(memory, bytes, DEVICE_UNCACHED);
}

/* The error is cleared, because PyTorch would mistake it for one of its own. */
static int enable_peer(const comm_gpu *gpu, int device)
{
    int error = gpu->runtime.hip.enable_peer(device, 0);
    if (error)
        gpu->runtime.hip.take_last_error();
    return error;
}

const comm_vendor comm_hip = {
    .backend = PRIMUSCOMM_HIP,
    .name = "HIP",
    .arch_variable = "GPU_TARGETS",
    .load = load,
    .describe = describe,
    .copy = copy,
    .alloc_window = alloc_window,
    .enable_peer = enable_peer,
    .pinned_flags = HOST_PORTABLE | HOST_MAPPED | HOST_COHERENT,
    .sm_count_attribute = MULTIPROCESSOR_COUNT,
    .enter = enter,
    .leave = leave,
};
