/*
 * Both ends of the rendezvous, against a peer that sends the input. Its first byte chooses the end,
 * and whether the peer has the key. The linker routes the nonces, connections and waits here.
 */
#include "../../lib/comm/group/wire.h"

#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum { RANKS = 3, NONCE = 7, CLIENT = 1, HAS_KEY = 2, MOST_BYTES = 4096 };

static int connection;

uint64_t known_nonce(void) __asm__("__wrap_comm_random");
int connect_once(const struct in6_addr *address, uint16_t port,
                 double deadline) __asm__("__wrap_comm_connect");
int poll_without_waiting(struct pollfd *sockets, nfds_t count, int timeout) __asm__("__wrap_poll");

uint64_t known_nonce(void)
{
    return NONCE;
}

int connect_once(const struct in6_addr *address, uint16_t port, double deadline)
{
    int fd = connection;
    connection = -1;
    return fd;
}

int poll_without_waiting(struct pollfd *sockets, nfds_t count, int timeout)
{
    return ppoll(sockets, count, &(struct timespec){0}, NULL);
}

static void send_last(int fd, const void *data, size_t size)
{
    comm_write_all(fd, data, size, 0);
    shutdown(fd, SHUT_WR);
}

static primuscomm_status fuzz_client(primuscomm_group *group, bool has_key, const uint8_t *data,
                                     size_t size)
{
    comm_rendezvous rendezvous = {{.address_count = 1, .port_count = 1}, 1, RANKS};
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    AUTO_CLOSE int server = ends[0];
    connection = ends[1];
    uint64_t proof = comm_sign_nonce(rendezvous.endpoint.key, NONCE);
    comm_write_all(server, &(comm_greeting){GREETING_MAGIC}, has_key * sizeof(comm_greeting), 0);
    comm_write_all(server, &proof, has_key * sizeof proof, 0);
    send_last(server, data, size);
    group->rank = 1;
    primuscomm_status status = comm_rendezvous_connect(&rendezvous, group);
    comm_close(&connection);
    return status;
}

static primuscomm_status server(primuscomm_group *group, bool has_key, const uint8_t *data,
                                size_t size)
{
    comm_rendezvous rendezvous = {
        .size = RANKS, socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), .without_absent = size % 2};
    struct sockaddr_un address = {AF_UNIX, "listener"};
    unlink(address.sun_path);
    if (bind(rendezvous.listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(rendezvous.listener, RANKS) < 0)
        abort();
    int clients[RANKS];
    for (int i = 0; i < RANKS; i++) {
        comm_hello hello = {0};
        size_t part = MIN(size, sizeof hello);
        memcpy(&hello, data, part);
        data += part;
        size -= part;
        hello.server_nonce = NONCE;
        hello.signature = comm_sign_hello((comm_key){{!has_key}}, &hello);
        clients[i] = socket(AF_UNIX, SOCK_STREAM, 0);
        if (connect(clients[i], (struct sockaddr *)&address, sizeof address) == 0)
            send_last(clients[i], &hello, part);
    }
    primuscomm_status status = comm_rendezvous_serve(&rendezvous, group);
    for (int i = 0; i < RANKS; i++) {
        if (!has_key && group->links[i] >= 0)
            abort();
        close(clients[i]);
    }
    return status;
}

const char *comm_name_of(const primuscomm_group *group, int32_t rank)
{
    return group->peer_info[rank].host_name;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || size > MOST_BYTES)
        return 0;
    comm_peer_info peer_info[RANKS] = {0};
    int links[RANKS] = {-1, -1, -1};
    primuscomm_group group = {
        .size = RANKS, .peer_info = peer_info, .timeout = 0.001, .links = links};
    bool joined = (*data & CLIENT ? fuzz_client : server)(&group, *data & HAS_KEY, data + 1,
                                                          size - 1) == PRIMUSCOMM_OK;
    if (joined && (group.size > RANKS || group.rank < 0 || group.rank >= group.size))
        abort();
    for (int i = 0; joined && i < group.size; i++)
        if (!memchr(peer_info[i].host_name, '\0', sizeof peer_info[i].host_name))
            abort();
    for (int i = 0; i < RANKS; i++)
        if (links[i] >= 0 && (i < group.size || !joined))
            close(links[i]);
    return 0;
}
