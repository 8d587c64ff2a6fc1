/* One network device with a UCX context of its own, so that no other device can carry its data. */
#include "../group/keyed_hash.h"
#include "../group/ucx_state.h"
#include "meter.h"

#define CLOSING_SECONDS 1.0

enum { EXPECTED_PEERS = 8 };

typedef struct {
    uint64_t address_hash;
    ucp_ep_h endpoint;
} connection;

struct check_port {
    comm_ucx ucx;
    ucp_worker_attr_t own;
    LIST(connection) connections;
    ucp_ep_h current;
    void *requests[2]; /* that a failure has left open */
};

static void stop_worker(check_port *port)
{
    comm_ucx *ucx = &port->ucx;
    if (!ucx->worker)
        return;
    double deadline = comm_now() + CLOSING_SECONDS;
    EACH (one, port->connections)
        comm_ucx_disconnect(ucx, one->endpoint, deadline);
    port->connections.count = 0;
    for (size_t i = 0; i < COUNT(port->requests); i++) {
        if (UCS_PTR_IS_PTR(port->requests[i]))
            ucx->ucp_request_cancel(ucx->worker, port->requests[i]);
        comm_ucx_await_request(ucx, port->requests[i], deadline);
        port->requests[i] = NULL;
    }
    if (port->own.address)
        ucx->ucp_worker_release_address(ucx->worker, port->own.address);
    ucx->ucp_worker_destroy(ucx->worker);
    ucx->worker = NULL;
    port->own = (ucp_worker_attr_t){0};
}

primuscomm_status check_port_renew(check_port *port)
{
    stop_worker(port);
    return comm_ucx_make_worker(&port->ucx, &port->own);
}

primuscomm_status check_port_open(const char *device, check_port **port)
{
    ALLOCATE(*port, 1);
    TRY(comm_ucx_start(&(*port)->ucx, strcmp(device, ANY_DEVICE) == 0 ? NULL : device,
                       EXPECTED_PEERS));
    return check_port_renew(*port);
}

void check_port_close(check_port *port)
{
    if (!port)
        return;
    stop_worker(port);
    if (port->ucx.context)
        port->ucx.ucp_cleanup(port->ucx.context);
    free(port->connections.items);
    free(port);
}

comm_buffer check_port_address(const check_port *port)
{
    return (comm_buffer){port->own.address, port->own.address_length};
}

primuscomm_status check_port_connect(check_port *port, comm_buffer address)
{
    REQUIRE(port->ucx.worker && address.bytes, "UCX has no worker on this device");
    uint64_t hash = comm_keyed_hash((comm_key){{0}}, address.data, address.bytes);
    EACH (one, port->connections)
        if (one->address_hash == hash)
            return port->current = one->endpoint, PRIMUSCOMM_OK;
    ucs_status_t status = comm_ucx_connect(&port->ucx, address.data, &port->current);
    if (status != UCS_OK)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                    "UCX cannot connect: %s; `ucx_info -d` lists the devices that it can use",
                    port->ucx.ucs_status_string(status));
    PUSH(port->connections, (connection){hash, port->current});
    return PRIMUSCOMM_OK;
}

void check_port_describe(check_port *port, char *transport, size_t capacity)
{
    char names[TEXT_BYTES];
    snprintf(transport, capacity, "%s",
             comm_ucx_describe(&port->ucx, port->current, names, sizeof names));
}

static void *begin(const check_channel *channel, const primuscomm_transfer *transfer)
{
    comm_ucx *ucx = &channel->port->ucx;
    ucp_request_param_t settings = {UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                    .memory_type = UCS_MEMORY_TYPE_HOST};
    return transfer->sends ? ucx->ucp_tag_send_nbx(channel->port->current, transfer->data,
                                                   transfer->bytes, channel->round, &settings)
                           : ucx->ucp_tag_recv_nbx(ucx->worker, transfer->data, transfer->bytes,
                                                   channel->round, UINT64_MAX, &settings);
}

static primuscomm_status finish(const check_channel *channel, void **request, double deadline)
{
    comm_ucx *ucx = &channel->port->ucx;
    ucs_status_t status = UCS_PTR_IS_PTR(*request) ? UCS_INPROGRESS : UCS_PTR_STATUS(*request);
    for (double since = comm_now(); status == UCS_INPROGRESS;
         status = ucx->ucp_request_check_status(*request)) {
        if (ucx->ucp_worker_progress(ucx->worker))
            since = comm_now();
        else if (comm_now() > deadline)
            return FAIL(PRIMUSCOMM_TIMED_OUT, "a message has not arrived within %g s",
                        channel->wait_seconds);
        else
            check_pause(channel, since);
    }
    comm_ucx_await_request(ucx, *request, 0);
    *request = NULL;
    return status == UCS_OK
               ? PRIMUSCOMM_OK
               : FAIL(PRIMUSCOMM_PEER_FAILED, "UCX says: %s", ucx->ucs_status_string(status));
}

primuscomm_status check_port_exchange(const check_channel *channel,
                                      const primuscomm_transfer *transfers, size_t count)
{
    double deadline = comm_now() + channel->wait_seconds;
    for (size_t i = 0; i < count; i++)
        channel->port->requests[i] = begin(channel, &transfers[i]);
    for (size_t i = 0; i < count; i++)
        TRY(finish(channel, &channel->port->requests[i], deadline));
    return PRIMUSCOMM_OK;
}
