#include "gpu.h"

#include "device_code.h"
#include "error.h"

#include <stdlib.h>

#define KERNEL_NAME(name, arguments) #name,
static const char *const kernel_names[KERNEL_COUNT] = {FOR_EACH_KERNEL(KERNEL_NAME)};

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

static primuscomm_status check(const comm_gpu *gpu, const char *action, int error)
{
    if (error == 0)
        return PRIMUSCOMM_OK;
    return FAIL(error == RUNTIME_OUT_OF_MEMORY ? PRIMUSCOMM_NO_MEMORY : PRIMUSCOMM_DRIVER_ERROR,
                "%s failed: %s (error %d)", action, gpu->vendor->describe(gpu, error), error);
}

static primuscomm_status find_device(comm_gpu *gpu, int ordinal)
{
    int count = 0;
    int error = gpu->runtime.init(0);
    if (error == 0)
        error = gpu->runtime.device_count(&count);
    if (error != 0)
        return FAIL(PRIMUSCOMM_NO_GPU, "the runtime finds no usable GPU: %s (error %d)",
                    gpu->vendor->describe(gpu, error), error);
    /* A thread that has chosen none has the first. */
    if (ordinal == CURRENT_GPU && gpu->runtime.current_device(&ordinal) != 0)
        ordinal = 0;
    if (ordinal >= count)
        return FAIL(PRIMUSCOMM_NO_GPU, "no GPU %d: the runtime sees %d", ordinal, count);
    TRY(check(gpu, "finding the GPU", gpu->runtime.device_get(&gpu->device, ordinal)));
    return check(gpu, "naming the GPU",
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
    primuscomm_status status = check(gpu, "loading the kernels", error);
    if (status != PRIMUSCOMM_OK)
        return FAIL(status, "%s; the GPU is %s, and the code is for %s", primuscomm_last_error(),
                    gpu->name, archs);
    gpu->module = module;
    for (int i = 0; i < KERNEL_COUNT; i++) {
        error =
            ON_GPU(gpu, gpu->runtime.module_function(&gpu->kernels[i], module, kernel_names[i]));
        TRY(check(gpu, kernel_names[i], error));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status prepare(comm_gpu *gpu, int ordinal)
{
    TRY(gpu->vendor->load(&gpu->runtime));
    TRY(find_device(gpu, ordinal));
    if (gpu->vendor->retain)
        TRY(check(gpu, "creating a context", gpu->vendor->retain(gpu)));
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

primuscomm_status comm_gpu_alloc(comm_gpu *gpu, size_t bytes, void **memory)
{
    return check(gpu, "allocating GPU memory", ON_GPU(gpu, gpu->runtime.alloc(memory, bytes)));
}

primuscomm_status comm_gpu_free(comm_gpu *gpu, void *memory)
{
    return check(gpu, "freeing GPU memory", ON_GPU(gpu, gpu->runtime.free(memory)));
}

primuscomm_status comm_gpu_copy(comm_gpu *gpu, void *to, const void *from, size_t bytes,
                                primuscomm_stream stream)
{
    return check(gpu, "copying", ON_GPU(gpu, gpu->vendor->copy(gpu, to, from, bytes, stream)));
}

primuscomm_status comm_gpu_synchronize(comm_gpu *gpu, primuscomm_stream stream)
{
    return check(gpu, "waiting for the stream", ON_GPU(gpu, gpu->runtime.synchronize(stream)));
}

primuscomm_status comm_gpu_launch(comm_gpu *gpu, comm_kernel kernel, int32_t blocks,
                                  void *arguments, primuscomm_stream stream)
{
    int error = ON_GPU(gpu, gpu->runtime.launch(gpu->kernels[kernel], blocks, 1, 1, BLOCK_THREADS,
                                                1, 1, 0, stream, &arguments, NULL));
    return check(gpu, kernel_names[kernel], error);
}

int32_t comm_gpu_blocks(int64_t items, int32_t per_block)
{
    /* Enough to fill any GPU. HIP refuses a grid of 2^32 threads or more. */
    enum { MAX_BLOCKS = 1 << 16 };
    return (int32_t)MIN((items + per_block - 1) / per_block, MAX_BLOCKS);
}

primuscomm_status comm_gpu_export(comm_gpu *gpu, void *memory, comm_ipc_handle *handle)
{
    return check(gpu, "sharing GPU memory", ON_GPU(gpu, gpu->runtime.ipc_export(handle, memory)));
}

primuscomm_status comm_gpu_map(comm_gpu *gpu, const comm_ipc_handle *handle, void **memory)
{
    enum { LAZY_ENABLE_PEER_ACCESS = 1 };
    return check(gpu, "mapping another rank's GPU memory",
                 ON_GPU(gpu, gpu->runtime.ipc_open(memory, *handle, LAZY_ENABLE_PEER_ACCESS)));
}

void comm_gpu_unmap(comm_gpu *gpu, void *memory)
{
    (void)ON_GPU(gpu, gpu->runtime.ipc_close(memory));
}

bool comm_gpu_is_capturing(comm_gpu *gpu, primuscomm_stream stream)
{
    int status = 0;
    return ON_GPU(gpu, gpu->runtime.is_capturing(stream, &status)) == 0 && status;
}
