#include "wire.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/random.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

uint64_t comm_random(void)
{
    uint64_t value = 0;
    while (getrandom(&value, sizeof value, 0) < 0 && errno == EINTR)
        continue;
    return value;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static bool await(int fd, short events, double deadline)
{
    for (double left; (left = deadline - comm_now()) > 0;)
        if (poll(&(struct pollfd){fd, events, 0}, 1, (int)(MIN(left, 60) * 1000) + 1) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

static int open_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int keep(int *fd)
{
    int kept = *fd;
    *fd = -1;
    return kept;
}

int comm_listen(bool loopback_only, uint16_t *port)
{
    socket_address address = {.v6 = {AF_INET6, htons(*port)}};
    AUTO_CLOSE int fd = loopback_only ? -1 : open_socket(AF_INET6);
    if (fd >= 0) {
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    } else {
        address.v4 = (struct sockaddr_in){
            AF_INET, htons(*port), {htonl(loopback_only ? INADDR_LOOPBACK : INADDR_ANY)}};
        fd = open_socket(AF_INET);
    }
    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(fd, &address.any, sizeof address) < 0 || listen(fd, MAX_RANKS) < 0 ||
        getsockname(fd, &address.any, &(socklen_t){sizeof address}) < 0)
        return -1;
    *port = ntohs(address.v4.sin_port);
    return keep(&fd);
}

int comm_connect(const struct in6_addr *address, uint16_t port, double deadline)
{
    socket_address target = {.v6 = {AF_INET6, htons(port), .sin6_addr = *address}};
    if (IN6_IS_ADDR_V4MAPPED(address))
        target.v4 = (struct sockaddr_in){AF_INET, htons(port), {address->s6_addr32[3]}};
    AUTO_CLOSE int fd = open_socket(target.any.sa_family);
    if (fd < 0 || (connect(fd, &target.any, sizeof target) < 0 && errno != EINPROGRESS) ||
        !await(fd, POLLOUT, deadline))
        return -1;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &errno, &(socklen_t){sizeof errno});
    return errno ? -1 : keep(&fd);
}

void comm_tune_link(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 3);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 9);
}

void comm_endpoint_add(comm_endpoint *endpoint, const struct sockaddr *address)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, 0xff}};
    if (address->sa_family == AF_INET)
        mapped.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    else if (address->sa_family == AF_INET6)
        mapped = ((const struct sockaddr_in6 *)address)->sin6_addr;
    else
        return;
    if (endpoint->address_count < ENDPOINT_ADDRESSES && !IN6_IS_ADDR_LINKLOCAL(&mapped))
        endpoint->addresses[endpoint->address_count++] = mapped;
}

static bool move_all(int fd, char *data, size_t bytes, short direction, double deadline)
{
    while (bytes) {
        ssize_t moved =
            direction == POLLOUT ? send(fd, data, bytes, MSG_NOSIGNAL) : recv(fd, data, bytes, 0);
        if (moved == 0)
            errno = ECONNRESET;
        if (moved <= 0 && ((errno != EAGAIN && errno != EINTR) || !await(fd, direction, deadline)))
            return false;
        data += MAX(moved, 0);
        bytes -= MAX(moved, 0);
    }
    return true;
}

bool comm_write_all(int fd, const void *data, size_t bytes, double deadline)
{
    return move_all(fd, (char *)data, bytes, POLLOUT, deadline);
}

bool comm_read_all(int fd, void *data, size_t bytes, double deadline)
{
    return move_all(fd, data, bytes, POLLIN, deadline);
}

bool comm_write_frame(int fd, comm_frame_kind kind, int32_t number, const void *data, size_t bytes,
                      double deadline)
{
    return comm_write_all(fd, &(comm_frame){kind, number, bytes}, sizeof(comm_frame), deadline) &&
           comm_write_all(fd, data, bytes, deadline);
}

bool comm_read_frame(int fd, comm_frame *frame, char *text, double deadline)
{
    if (!comm_read_all(fd, frame, sizeof *frame, deadline))
        return false;
    size_t length = frame->kind == FRAME_FAILURE ? MIN(frame->bytes, ERROR_CAPACITY - 1) : 0;
    text[length] = '\0';
    return comm_read_all(fd, text, length, deadline);
}
