#include "streams.h"

#include "../src/device.h"
#include "../src/error.h"

#include <dlfcn.h>

enum { CAPTURE_IN_THIS_THREAD = 1 };

/* It comes from the runtime that the library has loaded. */
static void *find(const comm_gpu *gpu, const char *cuda, const char *hip)
{
    Dl_info runtime;
    dladdr(gpu->runtime.init, &runtime);
    void *library = dlopen(runtime.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    return dlsym(library, gpu->vendor->backend == PRIMUSCOMM_CUDA ? cuda : hip);
}

static primuscomm_status call(primuscomm_device *device, const char *cuda, const char *hip,
                              const void *first, const void *second)
{
    int (*function)(const void *, const void *, uint64_t) = find(device->gpu, cuda, hip);
    int error = function ? ON_GPU(device->gpu, function(first, second, 0)) : -1;
    return error ? FAIL(PRIMUSCOMM_DRIVER_ERROR, "%s or %s has failed with %d", cuda, hip, error)
                 : PRIMUSCOMM_OK;
}

/* The flag or mode of both functions that take one is 1. */
static const void *const one =
    (void *)CAPTURE_IN_THIS_THREAD; /* NOLINT(performance-no-int-to-ptr) */

primuscomm_status streams_create(primuscomm_device *device, primuscomm_stream *stream)
{
    return call(device, "cuStreamCreate", "hipStreamCreateWithFlags", stream, one);
}

void streams_destroy(primuscomm_device *device, primuscomm_stream stream)
{
    call(device, "cuStreamDestroy_v2", "hipStreamDestroy", stream, NULL);
}

primuscomm_status graph_begin(const primuscomm_queue *queue)
{
    return call(queue->device, "cuStreamBeginCapture_v2", "hipStreamBeginCapture", queue->stream,
                one);
}

primuscomm_status graph_end(const primuscomm_queue *queue, void **graph)
{
    void *captured = NULL;
    TRY(call(queue->device, "cuStreamEndCapture", "hipStreamEndCapture", queue->stream, &captured));
    TRY(call(queue->device, "cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags", graph,
             captured));
    return call(queue->device, "cuGraphDestroy", "hipGraphDestroy", captured, NULL);
}

primuscomm_status graph_launch(const primuscomm_queue *queue, void *graph)
{
    return call(queue->device, "cuGraphLaunch", "hipGraphLaunch", graph, queue->stream);
}

void graph_destroy(const primuscomm_queue *queue, void *graph)
{
    call(queue->device, "cuGraphExecDestroy", "hipGraphExecDestroy", graph, NULL);
}
