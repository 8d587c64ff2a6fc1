/* A tag is the sender's rank, which is matched, and the call's signature, which is checked. */
#include "ucx_state.h"

#define BUSY_SECONDS 0.002
#define FLUSH_SECONDS 10.0
#define SENDER_MASK 0xffffffff00000000

void comm_ucx_take(primuscomm_group *group)
{
    if (group->ucx)
        pthread_mutex_lock(&group->ucx->mutex);
}

void comm_ucx_give_back(primuscomm_group *group, comm_progress *progress, size_t count, bool failed)
{
    if (!group->ucx)
        return;
    if (failed)
        comm_ucx_stop(group, progress, count);
    pthread_mutex_unlock(&group->ucx->mutex);
}

static primuscomm_status begin(primuscomm_group *group, const primuscomm_transfer *transfer,
                               uint32_t signature, void **request)
{
    comm_ucx *ucx = group->ucx;
    /* A receive that ends at once would not say what it has got. */
    ucp_request_param_t settings = {.op_attr_mask =
                                        UCP_OP_ATTR_FIELD_MEMORY_TYPE |
                                        (transfer->sends ? 0 : UCP_OP_ATTR_FLAG_NO_IMM_CMPL),
                                    .memory_type = UCS_MEMORY_TYPE_HOST};
    ucp_ep_h endpoint = NULL;
    if (transfer->sends)
        TRY(comm_ucx_endpoint(group, transfer->peer, &endpoint));
    *request = transfer->sends
                   ? ucx->ucp_tag_send_nbx(endpoint, transfer->data, transfer->bytes,
                                           (ucp_tag_t)group->rank << 32 | signature, &settings)
                   : ucx->ucp_tag_recv_nbx(ucx->worker, transfer->data, transfer->bytes,
                                           (ucp_tag_t)transfer->peer << 32, SENDER_MASK, &settings);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_ucx_advance(primuscomm_group *group, const primuscomm_transfer *transfer,
                                   uint32_t signature, comm_progress *progress)
{
    comm_ucx *ucx = group->ucx;
    if (!progress->begun)
        TRY(begin(group, transfer, signature, &progress->request));
    progress->begun = true;
    void *request = progress->request;
    ucp_tag_recv_info_t got = {signature, transfer->bytes};
    ucs_status_t status = !UCS_PTR_IS_PTR(request) ? UCS_PTR_STATUS(request)
                          : transfer->sends        ? ucx->ucp_request_check_status(request)
                                                   : ucx->ucp_tag_recv_request_test(request, &got);
    if (status == UCS_INPROGRESS)
        return PRIMUSCOMM_OK;
    comm_ucx_settle(ucx, request, 0);
    progress->request = NULL;
    progress->done = true;
    if (status == UCS_OK)
        return comm_check_message(group, transfer, (uint32_t)got.sender_tag == signature,
                                  got.length);
    if (status == UCS_ERR_MESSAGE_TRUNCATED)
        return FAIL(PRIMUSCOMM_MISMATCH, "%s sends more than the %zu bytes that are expected",
                    comm_name_of(group, transfer->peer), transfer->bytes);
    /* It may only have given up because of a third rank, of which we are about to hear. */
    for (int i = 0; i < 20 && !group->failed; i++)
        usleep(10000);
    TRY(primuscomm_health(group));
    return FAIL(PRIMUSCOMM_PEER_FAILED, "lost %s: %s", comm_name_of(group, transfer->peer),
                ucx->ucs_status_string(status));
}

void comm_ucx_poll(primuscomm_group *group)
{
    if (group->ucx && group->ucx->ucp_worker_progress(group->ucx->worker))
        group->ucx->last_busy = comm_now();
}

bool comm_ucx_was_busy(const primuscomm_group *group, double now)
{
    return group->ucx && now - group->ucx->last_busy < BUSY_SECONDS;
}

static comm_ucx *take_if_idle(primuscomm_group *group)
{
    comm_ucx *ucx = group->ucx;
    if (!ucx || pthread_mutex_trylock(&ucx->mutex) != 0)
        return NULL;
    if (ucx->worker && !ucx->retired)
        return ucx;
    pthread_mutex_unlock(&ucx->mutex);
    return NULL;
}

void comm_ucx_tend(primuscomm_group *group)
{
    comm_ucx *ucx = take_if_idle(group);
    if (!ucx)
        return;
    while (ucx->ucp_worker_progress(ucx->worker))
        continue;
    pthread_mutex_unlock(&ucx->mutex);
}

void comm_ucx_flush(primuscomm_group *group)
{
    comm_ucx *ucx = NULL;
    /* The monitor has it for moments, and an exchange on another thread maybe for good. */
    for (int tries = 0; group->ucx && !group->failed && tries < 100 && !(ucx = take_if_idle(group));
         tries++)
        usleep(1000);
    if (!ucx)
        return;
    comm_ucx_settle(ucx, ucx->ucp_worker_flush_nbx(ucx->worker, &(ucp_request_param_t){0}),
                    comm_now() + MIN(group->timeout, FLUSH_SECONDS));
    pthread_mutex_unlock(&ucx->mutex);
}

void comm_ucx_retire(primuscomm_group *group)
{
    if (!group->ucx)
        return;
    group->ucx->retired = true;
    if (pthread_mutex_trylock(&group->ucx->mutex) == 0)
        pthread_mutex_unlock(&group->ucx->mutex);
    else
        usleep(20000);
}
