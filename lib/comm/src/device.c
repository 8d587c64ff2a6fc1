/* The public calls on devices and their memory. Calls on a GPU go on to gpu.c. */
#include "device.h"

#include "error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static primuscomm_status open_any_gpu(int ordinal, comm_gpu **gpu)
{
    primuscomm_status cuda = comm_gpu_open(&comm_cuda, ordinal, gpu);
    if (cuda == PRIMUSCOMM_OK)
        return cuda;
    char cuda_error[ERROR_CAPACITY];
    snprintf(cuda_error, sizeof cuda_error, "%s", primuscomm_last_error());
    primuscomm_status hip = comm_gpu_open(&comm_hip, ordinal, gpu);
    if (hip == PRIMUSCOMM_OK)
        return hip;
    /* A GPU that is there but does not work must not pass for an absent one. */
    return FAIL(cuda == PRIMUSCOMM_NO_GPU ? hip : cuda, "%s\n%s", cuda_error,
                primuscomm_last_error());
}

static primuscomm_status open_backend(primuscomm_backend backend, int ordinal, comm_gpu **gpu)
{
    switch (backend) {
    case PRIMUSCOMM_CPU:
        REQUIRE(ordinal == 0, "the CPU is device 0, not %d", ordinal);
        return PRIMUSCOMM_OK;
    case PRIMUSCOMM_CUDA:
        return comm_gpu_open(&comm_cuda, ordinal, gpu);
    case PRIMUSCOMM_HIP:
        return comm_gpu_open(&comm_hip, ordinal, gpu);
    case PRIMUSCOMM_ANY_GPU:
        return open_any_gpu(ordinal, gpu);
    }
    return FAIL(PRIMUSCOMM_BAD_ARGUMENT, "unknown backend %d", (int)backend);
}

static primuscomm_status open_device(primuscomm_backend backend, int ordinal,
                                     primuscomm_device **device)
{
    REQUIRE(device, "the place for the device is NULL");
    *device = calloc(1, sizeof **device);
    if (!*device)
        return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for a device");
    primuscomm_status status = open_backend(backend, ordinal, &(*device)->gpu);
    if (status != PRIMUSCOMM_OK) {
        free(*device);
        *device = NULL;
    }
    return status;
}

primuscomm_status primuscomm_device_open(primuscomm_backend backend, int ordinal,
                                         primuscomm_device **device)
{
    if (device)
        *device = NULL;
    REQUIRE(ordinal >= 0, "the device number %d is negative", ordinal);
    return open_device(backend, ordinal, device);
}

primuscomm_status primuscomm_device_open_current(primuscomm_device **device)
{
    return open_device(PRIMUSCOMM_ANY_GPU, CURRENT_GPU, device);
}

int32_t primuscomm_is_capturing(primuscomm_device *device, primuscomm_stream stream)
{
    return device && device->gpu && comm_gpu_capture(device->gpu, stream);
}

void primuscomm_device_close(primuscomm_device *device)
{
    if (device && device->gpu)
        comm_gpu_close(device->gpu);
    free(device);
}

const char *primuscomm_device_name(const primuscomm_device *device)
{
    return device->gpu ? device->gpu->name : "CPU";
}

int primuscomm_device_number(const primuscomm_device *device)
{
    return device->gpu ? device->gpu->device : 0;
}

primuscomm_status primuscomm_alloc(primuscomm_device *device, size_t bytes, void **memory)
{
    REQUIRE(device && memory, "the device or the place for the memory is NULL");
    *memory = NULL;
    if (bytes == 0)
        return PRIMUSCOMM_OK;
    if (device->gpu)
        return comm_gpu_alloc(device->gpu, MEMORY_PRIVATE, bytes, memory);
    *memory = malloc(bytes);
    return *memory ? PRIMUSCOMM_OK : FAIL(PRIMUSCOMM_NO_MEMORY, "cannot allocate %zu bytes", bytes);
}

primuscomm_status primuscomm_free(primuscomm_device *device, void *memory)
{
    REQUIRE(device, "the device is NULL");
    if (device->gpu && memory)
        return comm_gpu_free(device->gpu, MEMORY_PRIVATE, memory);
    free(memory);
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_copy(primuscomm_device *device, void *to, const void *from,
                                  size_t bytes, primuscomm_stream stream)
{
    REQUIRE(device, "the device is NULL");
    if (bytes == 0)
        return PRIMUSCOMM_OK;
    REQUIRE(to && from, "cannot copy %zu bytes to or from NULL", bytes);
    if (device->gpu)
        return comm_gpu_copy(device->gpu, to, from, bytes, stream);
    memcpy(to, from, bytes);
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_synchronize(primuscomm_device *device, primuscomm_stream stream)
{
    REQUIRE(device, "the device is NULL");
    return device->gpu ? comm_gpu_synchronize(device->gpu, stream) : PRIMUSCOMM_OK;
}
