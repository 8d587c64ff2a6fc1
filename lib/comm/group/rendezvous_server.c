/* The rendezvous at rank 0. A connection from outside the job cannot delay it for long. */
#include "wire.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>

enum { MOST_PENDING = 256, ABSENT_SHOWN = 8 };
/* When MOST_PENDING connections are open, those that have not authenticated within this time are
 * closed. */
#define HANDSHAKE_SECONDS 0.5

typedef struct {
    double accepted_at;
    uint64_t nonce;
    size_t received;
    comm_hello hello;
} pending_client;

typedef struct {
    const comm_rendezvous *rendezvous;
    primuscomm_group *group;
    int32_t present, rejected;
    struct pollfd sockets[MOST_PENDING + 1]; /* the listener is last */
    pending_client clients[MOST_PENDING];
} server;

static void admit(server *self, int *fd, comm_hello *hello)
{
    primuscomm_group *group = self->group;
    char refusal[256] = "";
    hello->info.host_name[sizeof hello->info.host_name - 1] = '\0';
    if (hello->size != group->size || hello->rank < 0 || hello->rank >= group->size)
        snprintf(refusal, sizeof refusal, "this is rank %d of %d, but rank 0 counts %d ranks",
                 hello->rank, hello->size, group->size);
    else if (hello->rank == 0 || group->links[hello->rank] >= 0)
        snprintf(refusal, sizeof refusal, "there is already a %s",
                 comm_name_of(group, hello->rank));
    uint64_t proof = comm_sign_nonce(self->rendezvous->endpoint.key, hello->nonce);
    bool sent = comm_write_all(*fd, &proof, sizeof proof, comm_now() + 1);
    if (*refusal)
        comm_write_frame(*fd, FRAME_FAILURE, PRIMUSCOMM_MISMATCH, refusal, strlen(refusal),
                         comm_now() + 1);
    if (*refusal || !sent) {
        self->rejected++;
        return comm_close(fd);
    }
    comm_tune_link(*fd);
    group->peer_info[hello->rank] = hello->info;
    group->links[hello->rank] = *fd;
    self->present++;
    *fd = -1;
}

static void read_hello(server *self, int *fd, pending_client *one)
{
    ssize_t size =
        recv(*fd, (char *)&one->hello + one->received, sizeof one->hello - one->received, 0);
    if (size <= 0)
        return comm_close(fd);
    if ((one->received += size) < sizeof one->hello)
        return;
    if (one->hello.server_nonce == one->nonce &&
        one->hello.signature == comm_sign_hello(self->rendezvous->endpoint.key, &one->hello))
        return admit(self, fd, &one->hello);
    self->rejected++;
    comm_close(fd);
}

static void accept_clients(server *self)
{
    for (int i = 0; i < MOST_PENDING; i++) {
        int *fd = &self->sockets[i].fd;
        if (*fd >= 0)
            continue;
        if ((*fd = accept4(self->rendezvous->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) <
            0)
            return;
        comm_greeting greeting = {GREETING_MAGIC, comm_random()};
        self->clients[i] = (pending_client){comm_now(), greeting.nonce};
        if (!comm_write_all(*fd, &greeting, sizeof greeting, 0))
            comm_close(fd);
    }
    for (int i = 0; i < MOST_PENDING; i++)
        if (comm_now() - self->clients[i].accepted_at > HANDSHAKE_SECONDS)
            comm_close(&self->sockets[i].fd);
}

static void serve_clients(server *self)
{
    for (int i = 0; i <= MOST_PENDING; i++)
        self->sockets[i] =
            (struct pollfd){i < MOST_PENDING ? -1 : self->rendezvous->listener, POLLIN, 0};
    double deadline = comm_now() + self->group->timeout;
    while (self->present < self->group->size && comm_now() < deadline) {
        if (poll(self->sockets, COUNT(self->sockets), 50) <= 0)
            continue;
        for (int i = 0; i < MOST_PENDING; i++)
            if (self->sockets[i].revents)
                read_hello(self, &self->sockets[i].fd, &self->clients[i]);
        if (self->sockets[MOST_PENDING].revents)
            accept_clients(self);
    }
    for (int i = 0; i < MOST_PENDING; i++)
        comm_close(&self->sockets[i].fd);
}

static primuscomm_status report_absent_ranks(const server *self)
{
    const primuscomm_group *group = self->group;
    int32_t absent = group->size - self->present, shown = 0;
    primuscomm_set_error("%d of %d ranks have not joined within %g s:", absent, group->size,
                         group->timeout);
    for (int32_t rank = 1; rank < group->size && shown < ABSENT_SHOWN; rank++) {
        char host[72];
        if (group->links[rank] >= 0)
            continue;
        bool known = self->rendezvous->from_launcher && comm_slurm_host_of(rank, host, sizeof host);
        primuscomm_set_error("%s%s rank %d%s%s", primuscomm_last_error(), shown++ ? "," : "", rank,
                             known ? " on " : "", known ? host : "");
    }
    return FAIL(PRIMUSCOMM_TIMED_OUT, "%s%s%s", primuscomm_last_error(),
                absent > shown ? " and more" : "",
                self->rejected ? "; some were rejected, so check that all have the same size, "
                                 "MASTER_PORT and PRIMUSCOMM_SECRET"
                               : "");
}

static void renumber_ranks(primuscomm_group *group)
{
    int32_t kept = 1;
    for (int32_t rank = 1; rank < group->size; rank++)
        if (group->links[rank] >= 0) {
            group->peer_info[kept] = group->peer_info[rank];
            group->links[kept++] = group->links[rank];
        }
    group->size = kept;
}

static primuscomm_status open_listener(comm_rendezvous *rendezvous)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < (rlim_t)rendezvous->size + 1024) {
        files.rlim_cur = MIN(files.rlim_max, files.rlim_cur + rendezvous->size + MOST_PENDING);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    const comm_endpoint *endpoint = &rendezvous->endpoint;
    for (uint16_t i = 0; rendezvous->listener < 0 && i < endpoint->port_count; i++)
        rendezvous->listener =
            comm_listen(endpoint->address_count, &(uint16_t){endpoint->port + i});
    if (rendezvous->listener < 0)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                    "cannot listen on port %d: %m; name another in PRIMUSCOMM_PORT",
                    endpoint->port);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_rendezvous_serve(comm_rendezvous *rendezvous, primuscomm_group *group)
{
    if (group->size == 1)
        return PRIMUSCOMM_OK;
    TRY(open_listener(rendezvous));
    AUTO_FREE server *self = NULL;
    ALLOCATE(self, 1);
    self->rendezvous = rendezvous;
    self->group = group;
    self->present = 1;
    serve_clients(self);
    comm_close(&rendezvous->listener);
    if (self->present < group->size && !rendezvous->without_absent)
        return report_absent_ranks(self);
    renumber_ranks(group);
    for (int32_t rank = 1; rank < group->size; rank++)
        if (!comm_write_frame(group->links[rank], FRAME_DATA, rank, group->peer_info,
                              group->size * sizeof(comm_peer_info), comm_now() + group->timeout))
            return FAIL(PRIMUSCOMM_PEER_FAILED, "%s has gone: %m", comm_name_of(group, rank));
    return PRIMUSCOMM_OK;
}
