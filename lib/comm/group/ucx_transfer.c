/* A tag is the lane and the sender's rank, which are matched, and a signature, which is checked. */
#include "ucx_state.h"

#define BUSY_SECONDS 0.002
#define FLUSH_SECONDS 10.0
#define SENDER_MASK 0xffffffff00000000

static ucp_tag_t tag_of(comm_lane lane, int32_t sender)
{
    return (ucp_tag_t)lane << 63 | (ucp_tag_t)sender << 32;
}

static primuscomm_status begin(primuscomm_group *group, const primuscomm_transfer *transfer,
                               comm_progress *progress)
{
    comm_ucx *ucx = group->ucx;
    /* A receive that completes immediately would not report its length and tag. */
    ucp_request_param_t settings = {
        .op_attr_mask =
            UCP_OP_ATTR_FIELD_MEMORY_TYPE | (transfer->sends ? 0 : UCP_OP_ATTR_FLAG_NO_IMM_CMPL),
        .memory_type = progress->from_gpu ? ucx->gpu_memory_type : UCS_MEMORY_TYPE_HOST};
    ucp_ep_h endpoint = NULL;
    if (transfer->sends)
        TRY(comm_ucx_endpoint(group, transfer->peer, &endpoint));
    progress->request =
        transfer->sends
            ? ucx->ucp_tag_send_nbx(endpoint, transfer->data, transfer->bytes,
                                    tag_of(progress->lane, group->rank) | progress->signature,
                                    &settings)
            : ucx->ucp_tag_recv_nbx(ucx->worker, transfer->data, transfer->bytes,
                                    tag_of(progress->lane, transfer->peer), SENDER_MASK, &settings);
    progress->begun = true;
    if ((progress->next_open = ucx->open))
        ucx->open->link_to_it = &progress->next_open;
    *(progress->link_to_it = &ucx->open) = progress;
    return PRIMUSCOMM_OK;
}

void comm_ucx_end(comm_ucx *ucx, comm_progress *progress, double deadline)
{
    if (deadline && UCS_PTR_IS_PTR(progress->request))
        ucx->ucp_request_cancel(ucx->worker, progress->request);
    comm_ucx_await_request(ucx, progress->request, deadline);
    if ((*progress->link_to_it = progress->next_open))
        progress->next_open->link_to_it = progress->link_to_it;
    progress->link_to_it = NULL;
}

static primuscomm_status test(primuscomm_group *group, const primuscomm_transfer *transfer,
                              comm_progress *progress, ucs_status_t *status)
{
    comm_ucx *ucx = group->ucx;
    if (!ucx->worker)
        return *status = UCS_ERR_CANCELED, PRIMUSCOMM_OK;
    if (!progress->begun)
        TRY(begin(group, transfer, progress));
    void *request = progress->request;
    ucp_tag_recv_info_t got = {progress->signature, transfer->bytes};
    *status = !UCS_PTR_IS_PTR(request) ? UCS_PTR_STATUS(request)
              : transfer->sends        ? ucx->ucp_request_check_status(request)
                                       : ucx->ucp_tag_recv_request_test(request, &got);
    if (*status == UCS_INPROGRESS)
        return PRIMUSCOMM_OK;
    comm_ucx_end(ucx, progress, 0);
    progress->done = true;
    return *status != UCS_OK
               ? PRIMUSCOMM_OK
               : comm_check_message(group, transfer,
                                    (uint32_t)got.sender_tag == progress->signature, got.length);
}

primuscomm_status comm_ucx_advance(primuscomm_group *group, const primuscomm_transfer *transfer,
                                   comm_progress *progress, bool *moved)
{
    comm_ucx *ucx = group->ucx;
    ucs_status_t status = UCS_OK;
    pthread_mutex_lock(&ucx->mutex);
    primuscomm_status outcome = test(group, transfer, progress, &status);
    pthread_mutex_unlock(&ucx->mutex);
    *moved |= progress->done;
    if (outcome != PRIMUSCOMM_OK || status == UCS_OK || status == UCS_INPROGRESS)
        return outcome;
    if (status == UCS_ERR_MESSAGE_TRUNCATED)
        return FAIL(PRIMUSCOMM_MISMATCH, "%s sends more than the %zu bytes that are expected",
                    comm_name_of(group, transfer->peer), transfer->bytes);
    /* The peer may have failed because of a third rank, so wait briefly for rank 0 to name that
     * one. */
    for (int i = 0; i < 20 && !group->failed && !group->peers[transfer->peer].has_left; i++)
        usleep(10000);
    TRY(primuscomm_health(group));
    return FAIL(PRIMUSCOMM_PEER_FAILED, "lost %s: %s", comm_name_of(group, transfer->peer),
                ucx->ucs_status_string(status));
}

static bool take_if_idle(comm_ucx *ucx)
{
    if (pthread_mutex_trylock(&ucx->mutex) != 0)
        return false;
    if (ucx->worker && !ucx->disabled)
        return true;
    pthread_mutex_unlock(&ucx->mutex);
    return false;
}

bool comm_ucx_poll(primuscomm_group *group)
{
    comm_ucx *ucx = group->ucx;
    double now = comm_now();
    if (take_if_idle(ucx)) {
        if (ucx->ucp_worker_progress(ucx->worker))
            atomic_store_explicit(&ucx->last_busy, now, memory_order_relaxed);
        pthread_mutex_unlock(&ucx->mutex);
    }
    return now - ucx->last_busy < BUSY_SECONDS;
}

/* UCX may hold bytes back after a send, and only works while it is called. */
void comm_ucx_drain_progress(primuscomm_group *group)
{
    comm_ucx *ucx = group->ucx;
    if (!take_if_idle(ucx))
        return;
    while (ucx->ucp_worker_progress(ucx->worker))
        continue;
    pthread_mutex_unlock(&ucx->mutex);
}

void comm_ucx_flush(primuscomm_group *group)
{
    comm_ucx *ucx = group->ucx;
    pthread_mutex_lock(&ucx->mutex);
    if (ucx->worker && !ucx->disabled && !group->failed)
        comm_ucx_await_request(ucx,
                               ucx->ucp_worker_flush_nbx(ucx->worker, &(ucp_request_param_t){0}),
                               comm_now() + MIN(group->timeout, FLUSH_SECONDS));
    pthread_mutex_unlock(&ucx->mutex);
}
