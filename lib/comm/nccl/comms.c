/* Creates, finds and destroys communicators. */
#include "shim.h"

static shim_comm *all;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static primuscomm_status open_device(shim_comm *comm)
{
    primuscomm_status status =
        comm->gpu >= 0 ? primuscomm_device_open(PRIMUSCOMM_ANY_GPU, comm->gpu, &comm->device)
                       : primuscomm_device_open_current(&comm->device);
    /* Without a GPU, the arrays can only be the host's. */
    if (status == PRIMUSCOMM_NO_GPU)
        status = primuscomm_device_open(PRIMUSCOMM_CPU, 0, &comm->device);
    if (status == PRIMUSCOMM_OK)
        comm->gpu = primuscomm_device_number(comm->device);
    return status;
}

primuscomm_status shim_comm_new(void *real, int rank, int size, int gpu, shim_comm **comm)
{
    ALLOCATE(*comm, 1);
    **comm = (shim_comm){.handle = real ?: *comm, rank, size, gpu};
    pthread_mutex_lock(&mutex);
    (*comm)->next = all;
    all = *comm;
    pthread_mutex_unlock(&mutex);
    primuscomm_status status = open_device(*comm);
    if (status != PRIMUSCOMM_OK)
        shim_comm_free(*comm);
    return status;
}

shim_comm *shim_comm_find(const void *handle)
{
    pthread_mutex_lock(&mutex);
    shim_comm *found = all;
    while (found && found->handle != handle)
        found = found->next;
    pthread_mutex_unlock(&mutex);
    return found;
}

primuscomm_status shim_comm_of(void *handle, shim_comm **comm)
{
    int rank, size, gpu = 0;
    if ((*comm = shim_comm_find(handle)))
        return PRIMUSCOMM_OK;
    REQUIRE(handle && shim_forwards() && !FORWARD("ncclCommUserRank", WORD(handle), WORD(&rank)) &&
                !FORWARD("ncclCommCount", WORD(handle), WORD(&size)),
            "this is no communicator");
    FORWARD("ncclCommCuDevice", WORD(handle), WORD(&gpu));
    return shim_comm_new(handle, rank, size, gpu, comm);
}

void shim_comm_free(shim_comm *comm)
{
    pthread_mutex_lock(&mutex);
    shim_comm **link = &all;
    while (*link != comm)
        link = &(*link)->next;
    *link = comm->next;
    pthread_mutex_unlock(&mutex);
    /* A call on another thread ends within a second of an abort. */
    while (comm->users)
        usleep(1000);
    primuscomm_leave(comm->group);
    primuscomm_device_close(comm->device);
    free(comm);
}

EXPORTED nccl_result ncclGetUniqueId(primuscomm_id *id)
{
    return shim_forwards() ? FORWARD(__func__, WORD(id)) : shim_result(primuscomm_id_create(id));
}

static nccl_result join(void **handle, int size, const primuscomm_id *id, int rank)
{
    shim_call call = {CALL_JOIN};
    if (!handle || !id)
        return NCCL_INVALID_ARGUMENT;
    call.id = *id;
    nccl_result result = shim_result(shim_comm_new(NULL, rank, size, -1, &call.comm));
    *handle = result ? NULL : call.comm;
    return result ?: shim_submit(call);
}

EXPORTED nccl_result ncclCommInitRankConfig(void **handle, int size, primuscomm_id id, int rank,
                                            void *config)
{
    __typeof__(ncclCommInitRankConfig) *real = shim_forwards() ? shim_real(__func__) : NULL;
    return real              ? real(handle, size, id, rank, config)
           : shim_forwards() ? shim_refuse(__func__)
                             : join(handle, size, &id, rank);
}

EXPORTED nccl_result ncclCommInitRank(void **handle, int size, primuscomm_id id, int rank)
{
    __typeof__(ncclCommInitRank) *real = shim_forwards() ? shim_real(__func__) : NULL;
    return real ? real(handle, size, id, rank) : join(handle, size, &id, rank);
}

EXPORTED nccl_result ncclCommInitRankScalable(void **handle, int size, int rank, int count,
                                              primuscomm_id *ids, void *config)
{
    return shim_forwards()
               ? FORWARD(__func__, WORD(handle), size, rank, count, WORD(ids), WORD(config))
               : join(handle, size, ids, rank);
}

EXPORTED nccl_result ncclCommSplit(void *handle, int color, int key, void **part, void *config)
{
    if (shim_forwards())
        return FORWARD(__func__, WORD(handle), color, key, WORD(part), WORD(config));
    shim_call call = {CALL_SPLIT, .to = part, .op = key, color};
    return !part ? NCCL_INVALID_ARGUMENT : shim_result(shim_comm_of(handle, &call.comm)) ?: shim_submit(call);
}

static nccl_result end(const char *name, void *handle, bool aborts)
{
    shim_comm *comm = shim_comm_find(handle);
    if (!comm && handle && !shim_forwards())
        return NCCL_INVALID_ARGUMENT;
    if (comm && comm->group && aborts && (comm->users || primuscomm_is_busy(comm->group)))
        primuscomm_abort(comm->group, name);
    if (comm)
        shim_comm_free(comm);
    return shim_forwards() ? FORWARD(name, WORD(handle)) : NCCL_SUCCESS;
}

EXPORTED nccl_result ncclCommDestroy(void *handle)
{
    return end(__func__, handle, false);
}

EXPORTED nccl_result ncclCommAbort(void *handle)
{
    return end(__func__, handle, true);
}

/* ncclCommDestroy waits for our own calls. */
EXPORTED nccl_result ncclCommFinalize(void *handle)
{
    return shim_forwards() ? FORWARD(__func__, WORD(handle))
                           : shim_result(shim_comm_of(handle, &(shim_comm *){0}));
}

EXPORTED nccl_result ncclCommGetAsyncError(void *handle, nccl_result *error)
{
    const shim_comm *comm = shim_comm_find(handle);
    if (!error || (!comm && !shim_forwards()))
        return NCCL_INVALID_ARGUMENT;
    *error = comm && comm->group ? shim_result(primuscomm_health(comm->group)) : NCCL_SUCCESS;
    return !*error && shim_forwards() ? FORWARD(__func__, WORD(handle), WORD(error)) : NCCL_SUCCESS;
}

#define GETTER(name, field)                                                                        \
    EXPORTED nccl_result name(void *handle, int *value)                                            \
    {                                                                                              \
        if (shim_forwards())                                                                       \
            return FORWARD(#name, WORD(handle), WORD(value));                                      \
        const shim_comm *comm = shim_comm_find(handle);                                            \
        return comm && value ? (*value = comm->field, NCCL_SUCCESS) : NCCL_INVALID_ARGUMENT;       \
    }
GETTER(ncclCommCount, size)
GETTER(ncclCommUserRank, rank)
GETTER(ncclCommCuDevice, gpu)
