#include "gpu.h"

#include "device_code.h"
#include "error.h"

#include <stdlib.h>

#define KERNEL_NAME(name, ...) #name,
static const char *const kernel_names[KERNEL_COUNT] = {FOR_EACH_KERNEL(KERNEL_NAME)};

primuscomm_status comm_gpu_check(const comm_gpu *gpu, const char *action, int error)
{
    if (error == 0)
        return PRIMUSCOMM_OK;
    return FAIL(error == RUNTIME_OUT_OF_MEMORY ? PRIMUSCOMM_NO_MEMORY : PRIMUSCOMM_DRIVER_ERROR,
                "%s failed: %s (error %d)", action, gpu->vendor->describe(gpu, error), error);
}

primuscomm_status comm_gpu_count(comm_gpu *gpu, int *count)
{
    TRY(gpu->vendor->load(&gpu->runtime));
    int error = gpu->runtime.init(0);
    if (error == 0)
        error = gpu->runtime.device_count(count);
    if (error != 0)
        return FAIL(PRIMUSCOMM_NO_GPU, "the runtime finds no usable GPU: %s (error %d)",
                    gpu->vendor->describe(gpu, error), error);
    return PRIMUSCOMM_OK;
}

static primuscomm_status find_device(comm_gpu *gpu, int ordinal)
{
    int count = 0;
    TRY(comm_gpu_count(gpu, &count));
    /* A thread that has chosen no GPU uses the first. */
    if (ordinal == CURRENT_GPU && gpu->runtime.current_device(&ordinal) != 0)
        ordinal = 0;
    if (ordinal >= count)
        return FAIL(PRIMUSCOMM_NO_GPU, "no GPU %d: the runtime sees %d", ordinal, count);
    TRY(comm_gpu_check(gpu, "finding the GPU", gpu->runtime.device_get(&gpu->device, ordinal)));
    TRY(comm_gpu_check(gpu, "counting the GPU's SMs",
                       gpu->runtime.device_attribute(
                           &gpu->sm_count, gpu->vendor->sm_count_attribute, gpu->device)));
    return comm_gpu_check(gpu, "naming the GPU",
                          gpu->runtime.device_name(gpu->name, sizeof gpu->name - 1, gpu->device));
}

static primuscomm_status load_kernels(comm_gpu *gpu)
{
    const void *code = comm_device_code(gpu->vendor->backend);
    void *module = NULL;
    int error =
        code ? ON_GPU(gpu, gpu->runtime.module_load(&module, code)) : RUNTIME_NO_BINARY_FOR_GPU;
    const char *archs = code ? primuscomm_archs(gpu->vendor->backend) : "none";
    if (error == RUNTIME_NO_BINARY_FOR_GPU)
        return FAIL(PRIMUSCOMM_NO_DEVICE_CODE,
                    "libprimuscomm has no code for %s (it has: %s); rebuild with its arch in %s",
                    gpu->name, archs, gpu->vendor->arch_variable);
    primuscomm_status status = comm_gpu_check(gpu, "loading the kernels", error);
    if (status != PRIMUSCOMM_OK)
        return FAIL(status, "%s; the GPU is %s, and the code is for %s", primuscomm_last_error(),
                    gpu->name, archs);
    gpu->module = module;
    for (int i = 0; i < KERNEL_COUNT; i++) {
        TRY(GPU_CALL(gpu, kernel_names[i], module_function, &gpu->kernels[i], module,
                     kernel_names[i]));
        TRY(GPU_CALL(gpu, kernel_names[i], function_attribute, &gpu->most_threads[i],
                     RUNTIME_MOST_THREADS_OF_KERNEL, gpu->kernels[i]));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status prepare(comm_gpu *gpu, int ordinal)
{
    TRY(find_device(gpu, ordinal));
    if (gpu->vendor->retain)
        TRY(comm_gpu_check(gpu, "creating a context", gpu->vendor->retain(gpu)));
    return load_kernels(gpu);
}

primuscomm_status comm_gpu_open(const comm_vendor *vendor, int ordinal, comm_gpu **opened)
{
    comm_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for a device");
    gpu->vendor = vendor;
    primuscomm_status status = prepare(gpu, ordinal);
    if (status != PRIMUSCOMM_OK) {
        comm_gpu_close(gpu);
        return FAIL(status, "%s: %s", vendor->name, primuscomm_last_error());
    }
    *opened = gpu;
    return PRIMUSCOMM_OK;
}

void comm_gpu_close(comm_gpu *gpu)
{
    if (gpu->module)
        (void)ON_GPU(gpu, gpu->runtime.module_unload(gpu->module));
    if (gpu->context)
        gpu->vendor->release(gpu);
    free(gpu);
}

primuscomm_status comm_gpu_alloc(comm_gpu *gpu, comm_memory_kind kind, size_t bytes, void **memory)
{
    if (kind == MEMORY_PINNED)
        return GPU_CALL(gpu, "pinning host memory", alloc_pinned, memory, bytes,
                        gpu->vendor->pinned_flags);
    return comm_gpu_check(gpu, "allocating GPU memory",
                          ON_GPU(gpu, kind == MEMORY_WINDOW
                                          ? gpu->vendor->alloc_window(gpu, memory, bytes)
                                          : gpu->runtime.alloc(memory, bytes)));
}

primuscomm_status comm_gpu_free(comm_gpu *gpu, comm_memory_kind kind, void *memory)
{
    if (kind == MEMORY_PINNED)
        return GPU_CALL(gpu, "freeing pinned memory", free_pinned, memory);
    return GPU_CALL(gpu, "freeing GPU memory", free, memory);
}

primuscomm_status comm_gpu_copy(comm_gpu *gpu, void *to, const void *from, size_t bytes,
                                primuscomm_stream stream)
{
    return comm_gpu_check(gpu, "copying",
                          ON_GPU(gpu, gpu->vendor->copy(gpu, to, from, bytes, stream)));
}

primuscomm_status comm_gpu_synchronize(comm_gpu *gpu, primuscomm_stream stream)
{
    return comm_gpu_check(gpu, "waiting for the stream",
                          ON_GPU(gpu, gpu->runtime.synchronize(stream)));
}

primuscomm_status comm_gpu_launch(comm_gpu *gpu, comm_kernel kernel, int32_t blocks,
                                  void *arguments, primuscomm_stream stream)
{
    return comm_gpu_launch_threads(gpu, kernel, blocks, BLOCK_THREADS, arguments, stream);
}

primuscomm_status comm_gpu_launch_threads(comm_gpu *gpu, comm_kernel kernel, int32_t blocks,
                                          int32_t threads, void *arguments,
                                          primuscomm_stream stream)
{
    return GPU_CALL(gpu, kernel_names[kernel], launch, gpu->kernels[kernel], blocks, 1, 1, threads,
                    1, 1, 0, stream, &arguments, NULL);
}

int32_t comm_gpu_blocks(int64_t items, int32_t per_block)
{
    /* Enough to fill any GPU. HIP refuses a grid of 2^32 threads or more. */
    enum { MAX_BLOCKS = 1 << 16 };
    return (int32_t)MIN((items + per_block - 1) / per_block, MAX_BLOCKS);
}

primuscomm_status comm_gpu_export(comm_gpu *gpu, void *memory, comm_ipc_handle *handle)
{
    return comm_gpu_check(gpu, "sharing GPU memory",
                          ON_GPU(gpu, gpu->runtime.ipc_export(handle, memory)));
}

primuscomm_status comm_gpu_map(comm_gpu *gpu, const comm_ipc_handle *handle, void **memory)
{
    enum { LAZY_ENABLE_PEER_ACCESS = 1 };
    return comm_gpu_check(
        gpu, "mapping another rank's GPU memory",
        ON_GPU(gpu, gpu->runtime.ipc_open(memory, *handle, LAZY_ENABLE_PEER_ACCESS)));
}

void comm_gpu_unmap(comm_gpu *gpu, void *memory)
{
    (void)ON_GPU(gpu, gpu->runtime.ipc_close(memory));
}

primuscomm_status comm_gpu_enable_peer(comm_gpu *gpu, int device)
{
    int error = device == gpu->device ? 0 : ON_GPU(gpu, gpu->vendor->enable_peer(gpu, device));
    return comm_gpu_check(gpu, "enabling peer access",
                          error == RUNTIME_PEER_ACCESS_IS_ON ? 0 : error);
}

/* The default stream is never captured, and older HIP releases fail if it is queried. */
uint64_t comm_gpu_capture(comm_gpu *gpu, primuscomm_stream stream)
{
    int status = 0;
    unsigned long long id = 0;
    return stream && ON_GPU(gpu, gpu->runtime.capture_info(stream, &status, &id)) == 0 && status
               ? id + 1
               : 0;
}
