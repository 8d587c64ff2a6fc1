#include "monitor.h"
#include "ucx_state.h"

#include <dlfcn.h>

#define CLOSING_SECONDS 1.0

static primuscomm_status check(const comm_ucx *ucx, const char *action, ucs_status_t status)
{
    return status == UCS_OK ? PRIMUSCOMM_OK
                            : FAIL(PRIMUSCOMM_SYSTEM_ERROR, "UCX cannot %s: %s", action,
                                   ucx->ucs_status_string(status));
}

#define FIND_FUNCTION(name) found &= (ucx->name = dlsym(library, #name)) != NULL;

static primuscomm_status load(comm_ucx *ucx)
{
    /* A connect that blocks would outlast our deadlines. Only the environment reaches this setting
     * in every release. */
    setenv("UCX_TCP_CONN_NB", "y", false);
    void *library = dlopen("libucp.so.0", RTLD_NOW);
    if (!library)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                    "ranks on several hosts need UCX, from the package libucx0: %s", dlerror());
    bool found = true;
    FOR_EACH_UCX_FUNCTION(FIND_FUNCTION)
    return found ? PRIMUSCOMM_OK : FAIL(PRIMUSCOMM_SYSTEM_ERROR, "UCX is too old; 1.11 will do");
}

primuscomm_status comm_ucx_make_worker(comm_ucx *ucx, ucp_worker_attr_t *own)
{
    ucp_worker_params_t mode = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    TRY(check(ucx, "make a worker", ucx->ucp_worker_create(ucx->context, &mode, &ucx->worker)));
    *own = (ucp_worker_attr_t){.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    return check(ucx, "give its address", ucx->ucp_worker_query(ucx->worker, own));
}

primuscomm_status comm_ucx_start(comm_ucx *ucx, const char *device, int32_t ranks)
{
    TRY(load(ucx));
    ucp_config_t *config;
    TRY(check(ucx, "read its settings", ucx->ucp_config_read(NULL, NULL, &config)));
    /* UCX's shared-memory transports would treat containers on one machine as one host, and bypass
     * the network. */
    if (!comm_getenv("UCX_TLS"))
        ucx->ucp_config_modify(config, "TLS", "^sm");
    if (device)
        ucx->ucp_config_modify(config, "NET_DEVICES", device);
    ucp_params_t wanted = {.field_mask =
                               UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                           .features = UCP_FEATURE_TAG,
                           .estimated_num_eps = ranks};
    ucs_status_t status =
        ucx->ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, config, &ucx->context);
    ucx->ucp_config_release(config);
    return check(ucx, "start", status);
}

static primuscomm_status exchange_addresses(primuscomm_group *group, const void *own, size_t bytes)
{
    comm_ucx *ucx = group->ucx;
    AUTO_FREE size_t *sizes = NULL;
    ALLOCATE(sizes, group->size);
    TRY(comm_setup_allgather(group, &bytes, sizeof bytes, sizes));
    for (int32_t rank = 0; rank < group->size; rank++)
        ucx->address_bytes = MAX(ucx->address_bytes, ROUND_UP(sizes[rank], 8));
    AUTO_FREE char *padded = NULL;
    ALLOCATE(padded, ucx->address_bytes);
    ALLOCATE(ucx->addresses, ucx->address_bytes * group->size);
    memcpy(padded, own, bytes);
    return comm_setup_allgather(group, padded, ucx->address_bytes, ucx->addresses);
}

static primuscomm_status open_ucx(primuscomm_group *group)
{
    ALLOCATE(group->ucx, 1);
    comm_ucx *ucx = group->ucx;
    pthread_mutex_init(&ucx->mutex, NULL);
    ALLOCATE(ucx->endpoints, group->size);
    TRY(comm_ucx_start(ucx, NULL, group->size));
    ucp_worker_attr_t own;
    TRY(comm_ucx_make_worker(ucx, &own));
    primuscomm_status status = exchange_addresses(group, own.address, own.address_length);
    ucx->ucp_worker_release_address(ucx->worker, own.address);
    return status;
}

/* The affected transfers report the failure themselves. Without a handler, UCX would print it. */
static void ignore_failure(void *unused, ucp_ep_h endpoint, ucs_status_t status)
{
}

ucs_status_t comm_ucx_connect(comm_ucx *ucx, const void *address, ucp_ep_h *endpoint)
{
    ucp_ep_params_t settings = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                              UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                              UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                .address = address,
                                .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                .err_handler = {ignore_failure, NULL}};
    return ucx->ucp_ep_create(ucx->worker, &settings, endpoint);
}

void comm_ucx_disconnect(comm_ucx *ucx, ucp_ep_h endpoint, double deadline)
{
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    comm_ucx_await_request(ucx, ucx->ucp_ep_close_nbx(endpoint, &force), deadline);
}

primuscomm_status comm_ucx_endpoint(primuscomm_group *group, int32_t peer, ucp_ep_h *endpoint)
{
    comm_ucx *ucx = group->ucx;
    ucs_status_t status = ucx->endpoints[peer]
                              ? UCS_OK
                              : comm_ucx_connect(ucx, ucx->addresses + peer * ucx->address_bytes,
                                                 &ucx->endpoints[peer]);
    if (status != UCS_OK)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                    "UCX cannot reach %s: %s; UCX_NET_DEVICES chooses the devices",
                    comm_name_of(group, peer), ucx->ucs_status_string(status));
    *endpoint = ucx->endpoints[peer];
    return PRIMUSCOMM_OK;
}

/* UCX's report has lines such as "# lane[0]: 1:tcp/eth0.0 md[1] -> ...". */
static void list_lanes(char *report, char *names, size_t capacity)
{
    for (char *line = report, name[80]; (line = strstr(line, "lane[")); line++) {
        if (sscanf(line, "lane[%*d]: %*d:%79s", name) != 1) /* NOLINT(cert-err34-c) */
            continue;
        *(strrchr(name, '.') ?: strchr(name, '\0')) = '\0';
        size_t length = strlen(names);
        if (!strstr(names, name))
            snprintf(names + length, capacity - length, "%s%s", length ? "+" : "", name);
    }
}

const char *comm_ucx_describe(comm_ucx *ucx, ucp_ep_h endpoint, char *names, size_t capacity)
{
    AUTO_FREE char *report = NULL;
    size_t size;
    FILE *stream = open_memstream(&report, &size);
    if (!stream)
        return "ucx";
    ucx->ucp_ep_print_info(endpoint, stream);
    fclose(stream);
    *names = '\0';
    list_lanes(report, names, capacity);
    return *names ? names : "ucx";
}

static const char *describe(primuscomm_group *group, int32_t peer, char *names, size_t capacity)
{
    comm_ucx *ucx = group->ucx;
    const char *text = "ucx";
    ucp_ep_h endpoint;
    pthread_mutex_lock(&ucx->mutex);
    if (ucx->worker && comm_ucx_endpoint(group, peer, &endpoint) == PRIMUSCOMM_OK)
        text = comm_ucx_describe(ucx, endpoint, names, capacity);
    pthread_mutex_unlock(&ucx->mutex);
    return text;
}

static const char *name_ucx(primuscomm_group *group, int32_t peer)
{
    return describe(group, peer, group->ucx->transport, sizeof group->ucx->transport);
}

/* Over TCP, UCX would only copy to the host itself, and with no pipeline. */
static bool reads_gpu_memory(primuscomm_group *group, int32_t peer, primuscomm_backend backend)
{
    comm_ucx *ucx = group->ucx;
    ucs_memory_type_t type =
        backend == PRIMUSCOMM_HIP ? UCS_MEMORY_TYPE_ROCM : UCS_MEMORY_TYPE_CUDA;
    ucp_context_attr_t context = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    pthread_mutex_lock(&ucx->mutex);
    bool knows_it = ucx->ucp_context_query(ucx->context, &context) == UCS_OK &&
                    context.memory_types >> type & 1;
    ucx->gpu_memory_type = knows_it ? type : UCS_MEMORY_TYPE_HOST;
    pthread_mutex_unlock(&ucx->mutex);
    char names[sizeof ucx->transport];
    if (comm_setting(SETTING_GPU_DIRECT))
        return !comm_setting_is_off(SETTING_GPU_DIRECT);
    return knows_it && !strstr(describe(group, peer, names, sizeof names), "tcp/");
}

void comm_ucx_await_request(comm_ucx *ucx, void *request, double deadline)
{
    if (!UCS_PTR_IS_PTR(request))
        return;
    while (ucx->ucp_request_check_status(request) == UCS_INPROGRESS && comm_now() < deadline)
        if (!ucx->ucp_worker_progress(ucx->worker))
            sched_yield();
    ucx->ucp_request_free(request);
}

static void cancel(primuscomm_group *group, comm_progress *progress)
{
    pthread_mutex_lock(&group->ucx->mutex);
    if (progress->link_to_it)
        comm_ucx_end(group->ucx, progress, comm_now() + CLOSING_SECONDS);
    pthread_mutex_unlock(&group->ucx->mutex);
}

static void halt(primuscomm_group *group)
{
    comm_ucx *ucx = group->ucx;
    pthread_mutex_lock(&ucx->mutex);
    double deadline = comm_now() + CLOSING_SECONDS;
    for (int32_t rank = 0; ucx->worker && rank < group->size; rank++)
        if (ucx->endpoints[rank])
            comm_ucx_disconnect(ucx, ucx->endpoints[rank], deadline);
    while (ucx->open)
        comm_ucx_end(ucx, ucx->open, deadline);
    if (ucx->worker)
        ucx->ucp_worker_destroy(ucx->worker);
    ucx->worker = NULL;
    pthread_mutex_unlock(&ucx->mutex);
}

static void disable_at_exit(primuscomm_group *group)
{
    pthread_mutex_lock(&group->ucx->mutex);
    group->ucx->disabled = true;
    pthread_mutex_unlock(&group->ucx->mutex);
}

static void close_ucx(primuscomm_group *group)
{
    comm_ucx *ucx = group->ucx;
    if (!ucx || ucx->disabled)
        return;
    halt(group);
    if (ucx->context)
        ucx->ucp_cleanup(ucx->context);
    free(ucx->addresses);
    free(ucx->endpoints);
    free(ucx);
}

const comm_transport comm_ucx_transport = {
    .open = open_ucx,
    .close = close_ucx,
    .name = name_ucx,
    .advance = comm_ucx_advance,
    .overlaps = true,
    .reads_gpu_memory = reads_gpu_memory,
    .poll = comm_ucx_poll,
    .drain_progress = comm_ucx_drain_progress,
    .flush = comm_ucx_flush,
    .cancel = cancel,
    .halt = halt,
    .disable_at_exit = disable_at_exit,
};
