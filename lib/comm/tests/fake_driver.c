/* Built twice: as the CUDA driver, and with FAKE_HIP as the HIP runtime. */
#include "fake_driver.h"

#include "fake_stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef FAKE_HIP
#define API(cuda, hip) hip
#else
#define API(cuda, hip) cuda
#endif

enum { INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_IMAGE = 200, NO_CONTEXT = 201, NOT_FOUND = 500 };

fake_driver_state fake_driver = {.current_device = API(-1, 0)};

#define FAIL_IF_ASKED()                                                                            \
    do {                                                                                           \
        const char *failure = getenv("FAKE_FAILURE");                                              \
        if (failure && strncmp(failure, __func__, strlen(__func__)) == 0)                          \
            return (int)strtol(failure + strlen(__func__), NULL, 10);                              \
    } while (0)

#define NEED_CONTEXT()                                                                             \
    do {                                                                                           \
        FAIL_IF_ASKED();                                                                           \
        if (fake_driver.current_device < 0)                                                        \
            return NO_CONTEXT;                                                                     \
    } while (0)

static int gpu_count(void)
{
    const char *count = getenv(API("FAKE_CUDA_GPUS", "FAKE_HIP_GPUS"));
    return count ? (int)strtol(count, NULL, 10) : 0;
}

int API(cuInit, hipInit)(unsigned flags)
{
    return flags ? INVALID_VALUE : gpu_count() ? 0 : NO_DEVICE;
}

int API(cuDeviceGetCount, hipGetDeviceCount)(int *count)
{
    *count = gpu_count();
    return 0;
}

int API(cuDeviceGet, hipDeviceGet)(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int API(cuDeviceGetName, hipDeviceGetName)(char *name, int capacity, int device)
{
    snprintf(name, capacity, "Fake %s GPU %d", API("CUDA", "HIP"), device);
    return 0;
}

int API(cuModuleLoadData, hipModuleLoadData)(void **module, const void *image)
{
    static const char magic[] = API("\x50\xed\x55\xba", "__CLANG_OFFLOAD_BUNDLE__");
    NEED_CONTEXT();
    if (memcmp(image, magic, strlen(magic)) != 0)
        return INVALID_IMAGE;
    *module = &fake_driver;
    fake_driver.held++;
    return 0;
}

int API(cuModuleUnload, hipModuleUnload)(void *module)
{
    NEED_CONTEXT();
    fake_driver.held -= module == &fake_driver;
    return 0;
}

int API(cuModuleGetFunction, hipModuleGetFunction)(void **function, void *module, const char *name)
{
    NEED_CONTEXT();
    *function = module == &fake_driver ? emulator_find(name) : NULL;
    return *function ? 0 : NOT_FOUND;
}

int API(cuLaunchKernel, hipModuleLaunchKernel)(void *function, unsigned grid_x, unsigned grid_y,
                                               unsigned grid_z, unsigned block_x, unsigned block_y,
                                               unsigned block_z, unsigned shared_bytes,
                                               void *stream, void **parameters, void **extra)
{
    NEED_CONTEXT();
    if (grid_x == 0 || grid_y * grid_z != 1 || block_x != BLOCK_THREADS || block_y * block_z != 1 ||
        shared_bytes || extra)
        return INVALID_VALUE;
    fake_driver.launch_device = fake_driver.current_device;
    fake_driver.launch_stream = stream;
    fake_stream_launch(function, (int)grid_x, parameters[0]);
    return 0;
}

int API(cuMemAlloc_v2, hipMalloc)(void **memory, size_t bytes)
{
    NEED_CONTEXT();
    if (bytes == 0)
        return INVALID_VALUE;
    fake_driver.held++;
    *memory = fake_memory_allocate(bytes);
    return 0;
}

int API(cuMemFree_v2, hipFree)(void *memory)
{
    NEED_CONTEXT();
    fake_driver.held--;
    fake_memory_free(memory);
    return 0;
}

int API(cuIpcGetMemHandle, hipIpcGetMemHandle)(fake_ipc_handle *handle, void *memory)
{
    NEED_CONTEXT();
    return fake_memory_export(memory, handle) ? 0 : INVALID_VALUE;
}

int API(cuIpcOpenMemHandle_v2, hipIpcOpenMemHandle)(void **memory, fake_ipc_handle handle,
                                                    unsigned flags)
{
    NEED_CONTEXT();
    fake_driver.held++;
    return flags == 1 && (*memory = fake_memory_import(&handle)) ? 0 : INVALID_VALUE;
}

int API(cuIpcCloseMemHandle, hipIpcCloseMemHandle)(void *memory)
{
    return API(cuMemFree_v2, hipFree)(memory);
}

int API(cuStreamSynchronize, hipStreamSynchronize)(__attribute__((unused)) void *stream)
{
    NEED_CONTEXT();
    fake_stream_drain();
    return 0;
}

int API(cuCtxGetDevice, hipGetDevice)(int *device)
{
    NEED_CONTEXT();
    *device = fake_driver.current_device;
    return 0;
}

int API(cuStreamIsCapturing, hipStreamIsCapturing)(void *stream, int *status)
{
    *status = getenv("FAKE_CAPTURING") != NULL;
    return 0;
}

#ifdef FAKE_HIP

const char *hipGetErrorString(__attribute__((unused)) int error)
{
    return "fake trouble";
}

int hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind,
                   __attribute__((unused)) void *stream)
{
    enum { MEMCPY_DEFAULT = 4 };
    fake_stream_copy(to, from, bytes);
    return kind == MEMCPY_DEFAULT ? 0 : INVALID_VALUE;
}

int hipSetDevice(int device)
{
    fake_driver.current_device = device;
    return 0;
}

#else

static char contexts[8];

int cuGetErrorString(__attribute__((unused)) int error, const char **text)
{
    *text = "fake trouble";
    return 0;
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, __attribute__((unused)) void *stream)
{
    NEED_CONTEXT();
    fake_stream_copy(to, from, bytes);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &contexts[device];
    fake_driver.held++;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(__attribute__((unused)) int device)
{
    fake_driver.held--;
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    fake_driver.current_device = (char *)context - contexts;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    NEED_CONTEXT();
    *context = &contexts[fake_driver.current_device];
    fake_driver.current_device = -1;
    return 0;
}

#endif
