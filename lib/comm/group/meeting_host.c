/* Rank 0 lets the others in. Nothing that a stranger does, or fails to do, holds it up for long. */
#include "wire.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>

enum { DOORWAY = 256, ABSENT_SHOWN = 8 };
/* When the doorway is full, one who has stood there this long makes room. */
#define PATIENCE_SECONDS 0.5

typedef struct {
    double came;
    uint64_t nonce;
    size_t received;
    comm_hello hello;
} visitor;

typedef struct {
    const comm_meeting *meeting;
    primuscomm_group *group;
    int32_t present, turned_away;
    struct pollfd sockets[DOORWAY + 1]; /* the listener is last */
    visitor visitors[DOORWAY];
} lobby;

static void admit(lobby *self, int *fd, comm_hello *hello)
{
    primuscomm_group *group = self->group;
    char refusal[256] = "";
    hello->card.host_name[sizeof hello->card.host_name - 1] = '\0';
    if (hello->size != group->size || hello->rank < 0 || hello->rank >= group->size)
        snprintf(refusal, sizeof refusal, "this is rank %d of %d, but rank 0 counts %d ranks",
                 hello->rank, hello->size, group->size);
    else if (hello->rank == 0 || group->links[hello->rank] >= 0)
        snprintf(refusal, sizeof refusal, "there is already a %s",
                 comm_name_of(group, hello->rank));
    uint64_t proof = comm_sign_nonce(self->meeting->place.key, hello->nonce);
    bool told = comm_write_all(*fd, &proof, sizeof proof, comm_now() + 1);
    if (*refusal)
        comm_write_frame(*fd, FRAME_FAILURE, PRIMUSCOMM_MISMATCH, refusal, strlen(refusal),
                         comm_now() + 1);
    if (*refusal || !told) {
        self->turned_away++;
        return comm_close(fd);
    }
    comm_tune_link(*fd);
    group->cards[hello->rank] = hello->card;
    group->links[hello->rank] = *fd;
    self->present++;
    *fd = -1;
}

static void hear(lobby *self, int *fd, visitor *one)
{
    ssize_t size =
        recv(*fd, (char *)&one->hello + one->received, sizeof one->hello - one->received, 0);
    if (size <= 0)
        return comm_close(fd);
    if ((one->received += size) < sizeof one->hello)
        return;
    if (one->hello.host_nonce == one->nonce &&
        one->hello.signature == comm_sign_hello(self->meeting->place.key, &one->hello))
        return admit(self, fd, &one->hello);
    self->turned_away++;
    comm_close(fd);
}

static void open_door(lobby *self)
{
    for (int i = 0; i < DOORWAY; i++) {
        int *fd = &self->sockets[i].fd;
        if (*fd >= 0)
            continue;
        if ((*fd = accept4(self->meeting->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) < 0)
            return;
        comm_greeting greeting = {GREETING_MAGIC, comm_random()};
        self->visitors[i] = (visitor){comm_now(), greeting.nonce};
        if (!comm_write_all(*fd, &greeting, sizeof greeting, 0))
            comm_close(fd);
    }
    for (int i = 0; i < DOORWAY; i++)
        if (comm_now() - self->visitors[i].came > PATIENCE_SECONDS)
            comm_close(&self->sockets[i].fd);
}

static void receive_visitors(lobby *self)
{
    for (int i = 0; i <= DOORWAY; i++)
        self->sockets[i] = (struct pollfd){i < DOORWAY ? -1 : self->meeting->listener, POLLIN, 0};
    double deadline = comm_now() + self->group->timeout;
    while (self->present < self->group->size && comm_now() < deadline) {
        if (poll(self->sockets, COUNT(self->sockets), 50) <= 0)
            continue;
        for (int i = 0; i < DOORWAY; i++)
            if (self->sockets[i].revents)
                hear(self, &self->sockets[i].fd, &self->visitors[i]);
        if (self->sockets[DOORWAY].revents)
            open_door(self);
    }
    for (int i = 0; i < DOORWAY; i++)
        comm_close(&self->sockets[i].fd);
}

static primuscomm_status name_the_absent(const lobby *self)
{
    const primuscomm_group *group = self->group;
    int32_t absent = group->size - self->present, shown = 0;
    primuscomm_set_error("%d of %d ranks have not come within %g s:", absent, group->size,
                         group->timeout);
    for (int32_t rank = 1; rank < group->size && shown < ABSENT_SHOWN; rank++) {
        char host[72];
        if (group->links[rank] >= 0)
            continue;
        bool known = self->meeting->from_launcher && comm_slurm_host_of(rank, host, sizeof host);
        primuscomm_set_error("%s%s rank %d%s%s", primuscomm_last_error(), shown++ ? "," : "", rank,
                             known ? " on " : "", known ? host : "");
    }
    return FAIL(PRIMUSCOMM_TIMED_OUT, "%s%s%s", primuscomm_last_error(),
                absent > shown ? " and more" : "",
                self->turned_away ? "; some were turned away, so see that all have the same size, "
                                    "MASTER_PORT and PRIMUSCOMM_SECRET"
                                  : "");
}

static void close_ranks(primuscomm_group *group)
{
    int32_t kept = 1;
    for (int32_t rank = 1; rank < group->size; rank++)
        if (group->links[rank] >= 0) {
            group->cards[kept] = group->cards[rank];
            group->links[kept++] = group->links[rank];
        }
    group->size = kept;
}

static primuscomm_status open_listener(comm_meeting *meeting)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < (rlim_t)meeting->size + 1024) {
        files.rlim_cur = MIN(files.rlim_max, files.rlim_cur + meeting->size + DOORWAY);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    const comm_place *place = &meeting->place;
    for (uint16_t i = 0; meeting->listener < 0 && i < place->port_count; i++)
        meeting->listener = comm_listen(place->address_count, &(uint16_t){place->port + i});
    if (meeting->listener < 0)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                    "cannot listen on port %d: %m; name another in PRIMUSCOMM_PORT", place->port);
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_meeting_host(comm_meeting *meeting, primuscomm_group *group)
{
    if (group->size == 1)
        return PRIMUSCOMM_OK;
    TRY(open_listener(meeting));
    AUTO_FREE lobby *self = NULL;
    ALLOCATE(self, 1);
    self->meeting = meeting;
    self->group = group;
    self->present = 1;
    receive_visitors(self);
    comm_close(&meeting->listener);
    if (self->present < group->size && !meeting->without_absent)
        return name_the_absent(self);
    close_ranks(group);
    for (int32_t rank = 1; rank < group->size; rank++)
        if (!comm_write_frame(group->links[rank], FRAME_DATA, rank, group->cards,
                              group->size * sizeof(comm_card), comm_now() + group->timeout))
            return FAIL(PRIMUSCOMM_PEER_FAILED, "%s has gone: %m", comm_name_of(group, rank));
    return PRIMUSCOMM_OK;
}
