#include "shim.h"

#include <stdio.h>

/* The version that is reported without the real library. Later ones promise features that we lack,
 * such as PreMulSum. */
enum { OWN_VERSION = 21000 };

/* As in NCCL, the last error is global, because a group's calls may run on other threads. */
static char last_error[ERROR_CAPACITY];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void remember_error(void)
{
    pthread_mutex_lock(&mutex);
    snprintf(last_error, sizeof last_error, "primuscomm: %s", primuscomm_last_error());
    pthread_mutex_unlock(&mutex);
}

nccl_result shim_result(primuscomm_status status)
{
    if (status == PRIMUSCOMM_OK)
        return NCCL_SUCCESS;
    remember_error();
    switch (status) {
    case PRIMUSCOMM_BAD_ARGUMENT:
        return NCCL_INVALID_ARGUMENT;
    case PRIMUSCOMM_NO_GPU:
    case PRIMUSCOMM_NO_DEVICE_CODE:
    case PRIMUSCOMM_DRIVER_ERROR:
        return NCCL_GPU_ERROR;
    case PRIMUSCOMM_TIMED_OUT:
    case PRIMUSCOMM_PEER_FAILED:
        return NCCL_REMOTE_ERROR;
    case PRIMUSCOMM_MISMATCH:
    case PRIMUSCOMM_BAD_PLAN:
        return NCCL_INVALID_USAGE;
    default:
        return NCCL_SYSTEM_ERROR;
    }
}

nccl_result shim_refuse(const char *name)
{
    return shim_result(FAIL(
        PRIMUSCOMM_MISMATCH,
        "%s takes a real NCCL or RCCL that has it, and a GPU; PRIMUSCOMM_NCCL_LIBRARY names one",
        name));
}

EXPORTED const char *ncclGetLastError(void *comm)
{
    const char *(*real)(void *) = *last_error ? NULL : shim_real("ncclGetLastError");
    return real ? real(comm) : last_error;
}

EXPORTED const char *ncclGetErrorString(nccl_result result)
{
    static const char *const texts[] = {"no error",
                                        "the GPU's runtime has failed",
                                        "a system call has failed",
                                        "internal error",
                                        "invalid argument",
                                        "invalid usage",
                                        "another rank has failed",
                                        "in progress"};
    const char *(*real)(nccl_result) = shim_real("ncclGetErrorString");
    return real ? real(result) : (size_t)result < COUNT(texts) ? texts[result] : "unknown result";
}

/* Programs call this before they fork, so it must not initialize the GPU. */
EXPORTED nccl_result ncclGetVersion(int *version)
{
    nccl_result (*real)(int *) = shim_real("ncclGetVersion");
    if (real || !version)
        return real ? real(version) : NCCL_INVALID_ARGUMENT;
    *version = OWN_VERSION;
    return NCCL_SUCCESS;
}
