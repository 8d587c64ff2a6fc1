#include "ops/agent_relay.h"

#include "core/file.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MOST_CONNECTIONS = 128 };

struct pb_agent_relay {
    const char *agent;
    int listener;
    pb_helper thread;
};

/* A socket address holds only a short path, so the folder is named through a descriptor. */
static int attach(int fd, const char *dir, const char *name, bool listens)
{
    PB_AUTO_CLOSE int folder = open(dir, O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return listens ? bind(fd, (struct sockaddr *)&address, sizeof address) ?: listen(fd, SOMAXCONN)
                   : connect(fd, (struct sockaddr *)&address, sizeof address);
}

static bool pass_on(int from, int to)
{
    char block[16 << 10];
    ssize_t size = read(from, block, sizeof block);
    return size > 0 && send(to, block, size, MSG_NOSIGNAL) == size;
}

static void close_pair(struct pollfd *ends)
{
    pb_close_descriptor(&ends[0].fd);
    pb_close_descriptor(&ends[1].fd);
}

static int relay_all(void *context)
{
    const pb_agent_relay *self = context;
    PB_AUTO_FREE char *dir = pb_path_parent(self->agent);
    struct pollfd all[1 + 2 * MOST_CONNECTIONS] = {{self->listener, POLLIN}};
    size_t count = 1;
    while (!(all->revents & POLLHUP)) {
        all->events = count < PB_COUNT(all) ? POLLIN : 0;
        if (poll(all, count, -1) < 0)
            continue;
        for (size_t i = count; i > 1; i -= 2) {
            struct pollfd *ends = &all[i - 2];
            if ((!ends[0].revents || pass_on(ends[0].fd, ends[1].fd)) &&
                (!ends[1].revents || pass_on(ends[1].fd, ends[0].fd)))
                continue;
            close_pair(ends);
            memmove(ends, &all[count -= 2], 2 * sizeof *ends);
        }
        if (all->revents != POLLIN)
            continue;
        all[count] = (struct pollfd){accept4(self->listener, NULL, NULL, SOCK_CLOEXEC), POLLIN};
        all[count + 1] = (struct pollfd){socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), POLLIN};
        if (all[count].fd >= 0 &&
            attach(all[count + 1].fd, dir, pb_path_name(self->agent), false) == 0)
            count += 2;
        else
            close_pair(&all[count]);
    }
    for (size_t i = 1; i < count; i += 2)
        close_pair(&all[i]);
    return 0;
}

int pb_agent_relay_start(const char *dir, const char *name, const char *agent,
                         pb_agent_relay **relay)
{
    pb_agent_relay *self = *relay = pb_alloc(sizeof *self);
    *self = (pb_agent_relay){agent, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (attach(self->listener, dir, name, true) < 0)
        return pb_fail_errno("cannot make a socket for the ssh agent");
    return pb_helper_start(&self->thread, relay_all, self);
}

void pb_agent_relay_free(pb_agent_relay *self)
{
    pb_error *pending = pb_error_take();
    shutdown(self->listener, SHUT_RDWR);
    pb_helper_join(&self->thread);
    pb_error_raise(pending);
    pb_close_descriptor(&self->listener);
    free(self);
}
