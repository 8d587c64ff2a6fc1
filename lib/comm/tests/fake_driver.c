/* Built twice: as the CUDA driver, and with FAKE_HIP as the HIP runtime. */
#include "fake_driver.h"

#include "fake_memory.h"
#include "fake_stream.h"

#include <fnmatch.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef FAKE_HIP
#define API(cuda, hip) hip
#else
#define API(cuda, hip) cuda
#endif

enum {
    INVALID_VALUE = 1,
    NO_DEVICE = 100,
    INVALID_IMAGE = 200,
    NO_CONTEXT = 201,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    PEER_ACCESS_IS_ON = 704,
    NOT_IN_A_CAPTURE = 900,
};
enum { DEVICES = 8 };

static _Thread_local int current = API(-1, 0);
static _Thread_local bool is_capturing;
static _Atomic bool has_peer_access[DEVICES][DEVICES];

static int current_device(void)
{
    return current;
}

fake_driver_state fake_driver = {.current_device = current_device};

#define FAIL_IF_ASKED()                                                                            \
    do {                                                                                           \
        const char *failure = getenv("FAKE_FAILURE");                                              \
        if (failure && strncmp(failure, __func__, strlen(__func__)) == 0)                          \
            return (int)strtol(failure + strlen(__func__), NULL, 10);                              \
    } while (0)

#define NEED_CONTEXT()                                                                             \
    do {                                                                                           \
        FAIL_IF_ASKED();                                                                           \
        if (current < 0)                                                                           \
            return NO_CONTEXT;                                                                     \
    } while (0)

#define NEED_NO_CAPTURE()                                                                          \
    do {                                                                                           \
        NEED_CONTEXT();                                                                            \
        if (is_capturing)                                                                          \
            return NOT_IN_A_CAPTURE;                                                               \
    } while (0)

static fake_stream *stream_of(void *stream)
{
    return fake_stream_or_default(stream, current);
}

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
    snprintf(name, capacity, "Fake %s GPU %d", API("CUDA", "HIP"),
             getenv("FAKE_ONE_MODEL") ? 0 : device);
    return 0;
}

int API(cuDeviceGetPCIBusId, hipDeviceGetPCIBusId)(char *address, int capacity, int device)
{
    snprintf(address, capacity, "0000:%02X:00.0", 0x1a + device);
    return 0;
}

static bool has_fault(const char *kind, const char *work, int from, int to)
{
    char name[64];
    snprintf(name, sizeof name, "%s %s %d %d", kind, work, from, to);
    return fnmatch(getenv("FAKE_FAULT") ?: "", name, 0) == 0;
}

/* Takes its time if the work is to be slow, and returns whether it is to be lost. */
static bool plant_fault(const char *work, int from, int to)
{
    if (has_fault("slow", work, from, to))
        usleep(300000);
    return has_fault("lost", work, from, to);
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
    *function = module == &fake_driver ? (void *)emulator_find(name) : NULL;
    return *function ? 0 : NOT_FOUND;
}

int API(cuDeviceGetAttribute, hipDeviceGetAttribute)(int *value, int attribute, int device)
{
    *value = 132;
    return attribute == API(16, 63) ? 0 : INVALID_VALUE;
}

static bool talks_to_ranks(const emulated_kernel *kernel)
{
    return kernel->most_threads != BLOCK_THREADS;
}

/* Small blocks are quick to emulate. */
static int most_threads(const emulated_kernel *kernel)
{
    int asked = (int)strtol(getenv("FAKE_THREADS") ?: "32", NULL, 10);
    return talks_to_ranks(kernel) && asked < kernel->most_threads ? asked : kernel->most_threads;
}

int API(cuFuncGetAttribute, hipFuncGetAttribute)(int *value, int attribute, void *function)
{
    *value = most_threads(function);
    return attribute == 0 ? 0 : INVALID_VALUE;
}

/* Another GPU's memory takes peer access. On AMD, memory that is polled must be uncached. */
static bool can_poll(const void *flags)
{
    fake_memory_facts facts = fake_memory_about(flags);
    return !flags || facts.kind == FAKE_PINNED ||
           (facts.kind == API(FAKE_CACHED, FAKE_UNCACHED) &&
            (facts.device < 0 || facts.device == current ||
             has_peer_access[current][facts.device]));
}

static bool can_reach_peers(const mesh_view *mesh)
{
    for (int32_t peer = 0; peer < mesh->ranks; peer++)
        if (!can_poll(mesh->links[peer].flags_out) || !can_poll(mesh->links[peer].flags_in))
            return false;
    return fake_memory_about(mesh->watch).kind == FAKE_PINNED;
}

int API(cuLaunchKernel, hipModuleLaunchKernel)(void *function, unsigned grid_x, unsigned grid_y,
                                               unsigned grid_z, unsigned block_x, unsigned block_y,
                                               unsigned block_z, unsigned shared_bytes,
                                               void *stream, void **parameters, void **extra)
{
    NEED_CONTEXT();
    const emulated_kernel *kernel = function;
    bool fits =
        talks_to_ranks(kernel) ? (int)block_x <= most_threads(kernel) : block_x == BLOCK_THREADS;
    if (grid_x == 0 || grid_y * grid_z != 1 || !fits || block_y * block_z != 1 || shared_bytes ||
        extra || kernel->argument_bytes > 4096)
        return INVALID_VALUE;
    if (talks_to_ranks(kernel) && !can_reach_peers(parameters[0]))
        return ILLEGAL_ADDRESS;
    if (talks_to_ranks(kernel) && (int)grid_x > fake_driver.largest_grid)
        fake_driver.largest_grid = (int)grid_x;
    fake_driver.launch_device = current;
    fake_driver.launch_stream = stream;
    if (!plant_fault("kernel", current, current))
        fake_stream_launch(stream_of(stream), kernel, (int)grid_x, (int)block_x, parameters[0]);
    return 0;
}

static int allocate(void **memory, size_t bytes, fake_memory_kind kind)
{
    if (bytes == 0)
        return INVALID_VALUE;
    fake_driver.held++;
    *memory =
        fake_memory_allocate(bytes, (fake_memory_facts){kind, kind == FAKE_PINNED ? -1 : current});
    return 0;
}

int API(cuMemAlloc_v2, hipMalloc)(void **memory, size_t bytes)
{
    NEED_NO_CAPTURE();
    return allocate(memory, bytes, FAKE_CACHED);
}

int API(cuMemHostAlloc, hipHostMalloc)(void **memory, size_t bytes, unsigned flags)
{
    NEED_NO_CAPTURE();
    return flags == API(3, 0x40000003) ? allocate(memory, bytes, FAKE_PINNED) : INVALID_VALUE;
}

int API(cuMemFree_v2, hipFree)(void *memory)
{
    NEED_NO_CAPTURE();
    fake_stream_drain(stream_of(NULL));
    fake_driver.held--;
    fake_memory_free(memory);
    return 0;
}

int API(cuMemFreeHost, hipHostFree)(void *memory)
{
    return API(cuMemFree_v2, hipFree)(memory);
}

int API(cuIpcGetMemHandle, hipIpcGetMemHandle)(fake_ipc_handle *handle, void *memory)
{
    NEED_CONTEXT();
    return fake_memory_export(memory, handle) ? 0 : INVALID_VALUE;
}

int API(cuIpcOpenMemHandle_v2, hipIpcOpenMemHandle)(void **memory, fake_ipc_handle handle,
                                                    unsigned flags)
{
    NEED_NO_CAPTURE();
    fake_driver.held++;
    return flags == 1 && (*memory = fake_memory_import(&handle)) ? 0 : INVALID_VALUE;
}

int API(cuIpcCloseMemHandle, hipIpcCloseMemHandle)(void *memory)
{
    return API(cuMemFree_v2, hipFree)(memory);
}

static int copy(void *to, const void *from, size_t bytes, void *stream)
{
    NEED_CONTEXT();
    bool is_hosts =
        fake_memory_about(to).kind == FAKE_HOST || fake_memory_about(from).kind == FAKE_HOST;
    if (is_hosts && is_capturing)
        return NOT_IN_A_CAPTURE;
    if (!plant_fault("copy", fake_memory_about(from).device, fake_memory_about(to).device))
        fake_stream_copy(stream_of(stream), to, from, bytes);
    if (is_hosts)
        fake_stream_drain(stream_of(stream));
    return 0;
}

static int enable_peer(int device, unsigned flags)
{
    NEED_NO_CAPTURE();
    if (flags || device == current)
        return INVALID_VALUE;
    return atomic_exchange(&has_peer_access[current][device], true) ? PEER_ACCESS_IS_ON : 0;
}

int API(cuCtxGetDevice, hipGetDevice)(int *device)
{
    NEED_CONTEXT();
    *device = current;
    return 0;
}

int API(cuStreamCreate, hipStreamCreateWithFlags)(void **stream, unsigned flags)
{
    NEED_CONTEXT();
    fake_driver.held++;
    *stream = fake_stream_create();
    return 0;
}

int API(cuStreamDestroy_v2, hipStreamDestroy)(void *stream)
{
    fake_driver.held--;
    fake_stream_destroy(stream);
    return 0;
}

int API(cuStreamSynchronize, hipStreamSynchronize)(void *stream)
{
    NEED_NO_CAPTURE();
    fake_stream_drain(stream_of(stream));
    return 0;
}

int API(cuCtxSynchronize, hipDeviceSynchronize)(void)
{
    NEED_NO_CAPTURE();
    fake_streams_drain_all();
    return 0;
}

int API(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode)(int *mode)
{
    static _Thread_local int own;
    int before = own;
    own = *mode;
    *mode = before;
    return 0;
}

int API(cuEventCreate, hipEventCreateWithFlags)(void **event, unsigned flags)
{
    NEED_CONTEXT();
    fake_driver.held++;
    *event = fake_event_create();
    return 0;
}

int API(cuEventDestroy_v2, hipEventDestroy)(void *event)
{
    fake_driver.held--;
    free(event);
    return 0;
}

int API(cuEventRecord, hipEventRecord)(void *event, void *stream)
{
    NEED_CONTEXT();
    fake_event_record(event, stream_of(stream));
    return 0;
}

int API(cuEventQuery, hipEventQuery)(void *event)
{
    NEED_NO_CAPTURE();
    return fake_event_is_done(event, false) ? 0 : NOT_READY;
}

int API(cuEventSynchronize, hipEventSynchronize)(void *event)
{
    NEED_NO_CAPTURE();
    return !fake_event_is_done(event, true);
}

int API(cuStreamWaitEvent, hipStreamWaitEvent)(void *stream, void *event, unsigned flags)
{
    NEED_CONTEXT();
    return fake_stream_wait_event(stream_of(stream), event) ? 0 : NOT_IN_A_CAPTURE;
}

int API(cuStreamGetCaptureInfo, hipStreamGetCaptureInfo)(void *stream, int *status,
                                                         unsigned long long *id)
{
    NEED_CONTEXT();
    *status = (*id = fake_capture_id(stream_of(stream))) != 0;
    return 0;
}

int API(cuStreamBeginCapture_v2, hipStreamBeginCapture)(void *stream, int mode)
{
    NEED_NO_CAPTURE();
    fake_capture_begin(stream);
    is_capturing = true;
    return 0;
}

int API(cuStreamEndCapture, hipStreamEndCapture)(void *stream, void **graph)
{
    is_capturing = false;
    *graph = fake_capture_end(stream);
    return 0;
}

int API(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags)(void **ready, void *graph,
                                                                   unsigned long long flags)
{
    *ready = graph;
    return 0;
}

int API(cuGraphLaunch, hipGraphLaunch)(void *ready, void *stream)
{
    NEED_NO_CAPTURE();
    fake_graph_launch(ready, stream_of(stream));
    return 0;
}

int API(cuGraphDestroy, hipGraphDestroy)(void *graph)
{
    return 0;
}

int API(cuGraphExecDestroy, hipGraphExecDestroy)(void *ready)
{
    fake_graph_destroy(ready);
    return 0;
}

#ifdef FAKE_HIP

const char *hipGetErrorString(int error)
{
    return "fake trouble";
}

int hipGetLastError(void)
{
    return 0;
}

int hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream)
{
    enum { MEMCPY_DEFAULT = 4 };
    return kind == MEMCPY_DEFAULT ? copy(to, from, bytes, stream) : INVALID_VALUE;
}

int hipExtMallocWithFlags(void **memory, size_t bytes, unsigned flags)
{
    enum { UNCACHED = 3 };
    NEED_NO_CAPTURE();
    return allocate(memory, bytes, flags == UNCACHED ? FAKE_UNCACHED : FAKE_CACHED);
}

int hipDeviceEnablePeerAccess(int device, unsigned flags)
{
    FAIL_IF_ASKED();
    return enable_peer(device, flags);
}

int hipSetDevice(int device)
{
    current = device;
    return 0;
}

#else

static char contexts[DEVICES];
static _Thread_local int below[8], depth;

int cuGetErrorString(int error, const char **text)
{
    *text = "fake trouble";
    return 0;
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream)
{
    return copy(to, from, bytes, stream);
}

int cuCtxEnablePeerAccess(void *context, unsigned flags)
{
    FAIL_IF_ASKED();
    return enable_peer((int)((char *)context - contexts), flags);
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &contexts[device];
    fake_driver.held++;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    fake_driver.held--;
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    below[depth++] = current;
    current = (int)((char *)context - contexts);
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    NEED_CONTEXT();
    *context = &contexts[current];
    current = below[--depth];
    return 0;
}

#endif
