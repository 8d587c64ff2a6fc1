/* The other ranks find rank 0. They say nothing to a port that does not greet them as it would. */
#include "wire.h"

#include <arpa/inet.h>
#include <errno.h>

/* Rank 0 has started its own clock no later than it has let us in. */
#define VERDICT_SECONDS 5.0

static int knock(const comm_meeting *meeting, const comm_card *own, const struct in6_addr *address,
                 uint16_t port, double deadline)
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
        hello.host_nonce = greeting.nonce;
        hello.nonce = comm_random();
        hello.rank = meeting->rank;
        hello.size = meeting->size;
        memcpy(&hello.card, own, sizeof *own);
        hello.signature = comm_sign_hello(meeting->place.key, &hello);
        /* From here on rank 0 may count us in, so we must not be the first to give up. */
        deadline = comm_now() + VERDICT_SECONDS;
        if (comm_write_all(fd, &hello, sizeof hello, deadline) &&
            comm_read_all(fd, &proof, sizeof proof, deadline) &&
            proof == comm_sign_nonce(meeting->place.key, hello.nonce))
            return fd;
    }
    close(fd);
    errno = EACCES;
    return -1;
}

static primuscomm_status find_host(const comm_meeting *meeting, primuscomm_group *group)
{
    const comm_place *place = &meeting->place;
    double began = comm_now();
    int cause = ETIMEDOUT;
    double waited = 0;
    while (waited < group->timeout) {
        for (int port = 0; port < place->port_count; port++)
            for (int i = 0; i < place->address_count; i++) {
                double deadline =
                    MIN(comm_now() + MIN(0.5 + waited / 8, 5), began + group->timeout + 0.01);
                group->links[0] = knock(meeting, &group->cards[group->rank], &place->addresses[i],
                                        place->port + port, deadline);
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
    bool v4 = IN6_IS_ADDR_V4MAPPED(place->addresses);
    inet_ntop(v4 ? AF_INET : AF_INET6, place->addresses->s6_addr + (v4 ? 12 : 0), address,
              sizeof address);
    return FAIL(PRIMUSCOMM_TIMED_OUT, "rank 0 has not answered at %s port %d within %g s: %s",
                address, place->port, group->timeout,
                cause == EACCES
                    ? "what listens there is not this job, or has another PRIMUSCOMM_SECRET"
                    : strerror(cause));
}

primuscomm_status comm_meeting_attend(const comm_meeting *meeting, primuscomm_group *group)
{
    TRY(find_host(meeting, group));
    comm_tune_link(group->links[0]);
    double deadline = comm_now() + group->timeout + VERDICT_SECONDS;
    comm_frame frame;
    char text[ERROR_CAPACITY];
    if (!comm_read_frame(group->links[0], &frame, text, deadline))
        return FAIL(PRIMUSCOMM_PEER_FAILED, "lost rank 0 while the ranks met: %m");
    if (frame.kind == FRAME_FAILURE)
        return FAIL((primuscomm_status)frame.number ?: PRIMUSCOMM_PEER_FAILED, "%s", text);
    size_t size = frame.bytes / sizeof(comm_card);
    if (size > (size_t)group->size || (size_t)frame.number >= size ||
        !comm_read_all(group->links[0], group->cards, size * sizeof(comm_card), deadline))
        return FAIL(PRIMUSCOMM_PEER_FAILED, "rank 0 has sent no whole list of the ranks");
    for (size_t i = 0; i < size; i++)
        group->cards[i].host_name[sizeof group->cards[i].host_name - 1] = '\0';
    group->rank = frame.number;
    group->size = (int32_t)size;
    return PRIMUSCOMM_OK;
}
