/*
 * The rendezvous at every rank but 0. It sends nothing to a port that does not greet it like rank
 * 0.
 */
#include "wire.h"

#include <arpa/inet.h>
#include <errno.h>

/* How long rank 0 may take to reply. Its own timeout began before it admitted this rank, so its
 * reply is due within one timeout and this margin. */
#define REPLY_SECONDS 5.0

static int try_handshake(const comm_rendezvous *rendezvous, const comm_peer_info *own,
                         const struct in6_addr *address, uint16_t port, double deadline)
{
    int fd = comm_connect(address, port, deadline);
    if (fd < 0)
        return -1;
    comm_greeting greeting;
    comm_hello hello;
    memset(&hello, 0, sizeof hello);
    uint64_t proof;
    if (comm_read_all(fd, &greeting, sizeof greeting, deadline) &&
        memcmp(greeting.magic, GREETING_MAGIC, sizeof GREETING_MAGIC) == 0) {
        hello.server_nonce = greeting.nonce;
        hello.nonce = comm_random();
        hello.rank = rendezvous->rank;
        hello.size = rendezvous->size;
        memcpy(&hello.info, own, sizeof *own);
        hello.signature = comm_sign_hello(rendezvous->endpoint.key, &hello);
        /* From here on rank 0 may count this rank as present, so this rank must not time out
         * first. */
        deadline = comm_now() + REPLY_SECONDS;
        if (comm_write_all(fd, &hello, sizeof hello, deadline) &&
            comm_read_all(fd, &proof, sizeof proof, deadline) &&
            proof == comm_sign_nonce(rendezvous->endpoint.key, hello.nonce))
            return fd;
    }
    close(fd);
    errno = EACCES;
    return -1;
}

static primuscomm_status connect_to_server(const comm_rendezvous *rendezvous,
                                           primuscomm_group *group)
{
    const comm_endpoint *endpoint = &rendezvous->endpoint;
    double began = comm_now();
    int cause = ETIMEDOUT;
    double waited = 0;
    while (waited < group->timeout) {
        for (int port = 0; port < endpoint->port_count; port++)
            for (int i = 0; i < endpoint->address_count; i++) {
                double deadline =
                    MIN(comm_now() + MIN(0.5 + waited / 8, 5), began + group->timeout + 0.01);
                group->links[0] =
                    try_handshake(rendezvous, &group->peer_info[group->rank],
                                  &endpoint->addresses[i], endpoint->port + port, deadline);
                if (group->links[0] >= 0)
                    return PRIMUSCOMM_OK;
                cause = cause != EACCES && i + port == 0 && comm_now() < began + group->timeout
                            ? errno
                            : cause;
            }
        usleep((useconds_t)(MIN(0.002 + waited / 10, 0.25) * 1e6));
        waited = comm_now() - began;
    }
    char address[INET6_ADDRSTRLEN];
    bool v4 = IN6_IS_ADDR_V4MAPPED(endpoint->addresses);
    inet_ntop(v4 ? AF_INET : AF_INET6, endpoint->addresses->s6_addr + (v4 ? 12 : 0), address,
              sizeof address);
    return FAIL(PRIMUSCOMM_TIMED_OUT, "rank 0 has not answered at %s port %d within %g s: %s",
                address, endpoint->port, group->timeout,
                cause == EACCES
                    ? "what listens there is not this job, or has another PRIMUSCOMM_SECRET"
                    : strerror(cause));
}

primuscomm_status comm_rendezvous_connect(const comm_rendezvous *rendezvous,
                                          primuscomm_group *group)
{
    TRY(connect_to_server(rendezvous, group));
    comm_tune_link(group->links[0]);
    double deadline = comm_now() + group->timeout + REPLY_SECONDS;
    comm_frame frame;
    char text[ERROR_CAPACITY];
    if (!comm_read_frame(group->links[0], &frame, text, deadline))
        return FAIL(PRIMUSCOMM_PEER_FAILED, "lost rank 0 during the rendezvous: %m");
    if (frame.kind == FRAME_FAILURE)
        return FAIL((primuscomm_status)frame.number ?: PRIMUSCOMM_PEER_FAILED, "%s", text);
    size_t size = frame.bytes / sizeof(comm_peer_info);
    if (size > (size_t)group->size || (size_t)frame.number >= size ||
        !comm_read_all(group->links[0], group->peer_info, size * sizeof(comm_peer_info), deadline))
        return FAIL(PRIMUSCOMM_PEER_FAILED, "rank 0 has sent no whole list of the ranks");
    for (size_t i = 0; i < size; i++)
        group->peer_info[i].host_name[sizeof group->peer_info[i].host_name - 1] = '\0';
    group->rank = frame.number;
    group->size = (int32_t)size;
    return PRIMUSCOMM_OK;
}
