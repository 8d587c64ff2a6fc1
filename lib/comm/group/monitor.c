#include "monitor.h"

#include "stall.h"
#include "transport.h"
#include "wire.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define FRAME_SECONDS 5.0

enum { PROGRESS_MILLISECONDS = 5, IDLE_MILLISECONDS = 100 };

static primuscomm_group *open_groups;
static pthread_mutex_t open_groups_mutex = PTHREAD_MUTEX_INITIALIZER;

static int32_t link_count(const primuscomm_group *group)
{
    return group->rank == 0 ? group->size : 1;
}

static primuscomm_status receive_setup(primuscomm_group *group, int32_t from, void *data,
                                       size_t bytes)
{
    /* Rank 0 knows which rank is late, so the other ranks wait a little longer for its report. */
    double deadline = comm_now() + group->timeout + (from ? 0 : FRAME_SECONDS);
    comm_frame frame = {FRAME_DATA};
    char text[ERROR_CAPACITY];
    bool received = comm_read_frame(group->links[from], &frame, text, deadline);
    if (received && frame.kind == FRAME_FAILURE)
        return FAIL((primuscomm_status)frame.number ?: PRIMUSCOMM_PEER_FAILED, "%s", text);
    if (!received || frame.bytes != bytes ||
        !comm_read_all(group->links[from], data, bytes, deadline))
        return FAIL(PRIMUSCOMM_PEER_FAILED, "lost %s: %m", comm_name_of(group, from));
    return PRIMUSCOMM_OK;
}

/* A failed write is ignored here, and is noticed when that link is next read. */
static void send_to_links(primuscomm_group *group, comm_frame_kind kind, int32_t number,
                          const void *data, size_t bytes)
{
    for (int32_t i = 0; i < link_count(group); i++)
        if (group->links[i] >= 0)
            comm_write_frame(group->links[i], kind, number, data, bytes,
                             comm_now() + (kind == FRAME_DATA ? group->timeout : FRAME_SECONDS));
}

primuscomm_status comm_setup_allgather(primuscomm_group *group, const void *own, size_t bytes,
                                       void *all)
{
    if (group->rank != 0) {
        send_to_links(group, FRAME_DATA, group->rank, own, bytes);
        return receive_setup(group, 0, all, bytes * group->size);
    }
    memcpy(all, own, bytes);
    for (int32_t rank = 1; rank < group->size; rank++)
        TRY(receive_setup(group, rank, (char *)all + rank * bytes, bytes));
    send_to_links(group, FRAME_DATA, 0, all, bytes * group->size);
    return PRIMUSCOMM_OK;
}

void comm_monitor_fail_group(primuscomm_group *group, primuscomm_status status, const char *text)
{
    pthread_mutex_lock(&group->control);
    if (!group->failed) {
        snprintf(group->failure, sizeof group->failure, "%s", text);
        group->failed = status;
        send_to_links(group, FRAME_FAILURE, status, group->failure, strlen(group->failure));
    }
    pthread_mutex_unlock(&group->control);
}

static void send_empty_frame(primuscomm_group *group, comm_frame_kind kind, int32_t number)
{
    pthread_mutex_lock(&group->control);
    send_to_links(group, kind, number, NULL, 0);
    pthread_mutex_unlock(&group->control);
}

static void note_timeout(primuscomm_group *group, int32_t from)
{
    atomic_compare_exchange_strong(&group->timed_out_rank, &(int32_t){0}, from + 1);
}

void comm_monitor_report_timeout(primuscomm_group *group)
{
    if (group->rank == 0)
        note_timeout(group, 0);
    else
        send_empty_frame(group, FRAME_TIMED_OUT, 0);
}

static void query_stall(primuscomm_group *group, double *began)
{
    if (!*began) {
        *began = comm_now();
        for (int32_t rank = 0; rank < group->size; rank++)
            group->peers[rank].awaits = rank ? HAS_NOT_ANSWERED : comm_awaited_now(group);
        send_empty_frame(group, FRAME_STALL_QUERY, 0);
    } else if (comm_now() - *began > STALL_QUERY_SECONDS) {
        char text[ERROR_CAPACITY];
        comm_explain_stall(group, group->timed_out_rank - 1, text);
        comm_monitor_fail_group(group, PRIMUSCOMM_TIMED_OUT, text);
    }
}

/* Returns whether the link is still open. */
static bool read_link(primuscomm_group *group, int32_t from)
{
    comm_frame frame;
    char text[ERROR_CAPACITY];
    if (!comm_read_frame(group->links[from], &frame, text, comm_now() + FRAME_SECONDS)) {
        const char *cause = errno == ECONNRESET ? "has died" : "can no longer be reached";
        snprintf(text, sizeof text, "%s %s", comm_name_of(group, from), cause);
        if (!group->peers[from].has_left)
            comm_monitor_fail_group(group, PRIMUSCOMM_PEER_FAILED, text);
        return false;
    }
    if (frame.kind == FRAME_FAILURE)
        comm_monitor_fail_group(group,
                                frame.number == PRIMUSCOMM_TIMED_OUT ? PRIMUSCOMM_TIMED_OUT
                                                                     : PRIMUSCOMM_PEER_FAILED,
                                text);
    if (frame.kind == FRAME_TIMED_OUT)
        note_timeout(group, from);
    if (frame.kind == FRAME_STALL_QUERY)
        send_empty_frame(group, FRAME_STALL_REPLY, comm_awaited_now(group));
    if (frame.kind == FRAME_STALL_REPLY && frame.number < group->size)
        group->peers[from].awaits = frame.number;
    if (frame.kind != FRAME_LEAVE || frame.number < 0 || frame.number >= group->size)
        return true;
    if (group->rank == 0)
        send_empty_frame(group, FRAME_LEAVE, frame.number);
    group->peers[frame.number].has_left = true;
    return true;
}

static void *watch(void *context)
{
    primuscomm_group *group = context;
    int32_t count = link_count(group);
    struct pollfd sockets[count + 1];
    for (int32_t i = 0; i <= count; i++)
        sockets[i] = (struct pollfd){i < count ? group->links[i] : group->wake_monitor, POLLIN, 0};
    for (double query_began = 0; !sockets[count].revents;) {
        int ready =
            poll(sockets, count + 1, group->hosts > 1 ? PROGRESS_MILLISECONDS : IDLE_MILLISECONDS);
        for (int32_t i = 0; ready > 0 && i < count; i++)
            if (sockets[i].revents && !read_link(group, i))
                sockets[i].fd = -1;
        if (group->timed_out_rank && !group->failed)
            query_stall(group, &query_began);
        ON_EACH_TRANSPORT(group, drain_progress);
    }
    return NULL;
}

static void announce_leave(primuscomm_group *group)
{
    ON_EACH_TRANSPORT(group, flush);
    send_empty_frame(group, FRAME_LEAVE, group->rank);
}

/* A rank that exits with status 0 has left its groups, even without primuscomm_leave. */
static void leave_at_exit(int status, void *unused)
{
    static atomic_flag has_run;
    if (atomic_flag_test_and_set(&has_run))
        return;
    pthread_mutex_lock(&open_groups_mutex);
    for (primuscomm_group *group = open_groups; group; group = group->next_open) {
        if (group->gpu_state)
            group->stop_gpu_state(group, status ? ENDING_FAILED_EXIT : ENDING_EXIT);
        if (status == 0)
            announce_leave(group);
        ON_EACH_TRANSPORT(group, disable_at_exit);
    }
    pthread_mutex_unlock(&open_groups_mutex);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&open_groups_mutex);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&open_groups_mutex);
}

/* A forked child, such as a data loader's worker, must neither keep its parent's links open nor
 * write to them. */
static void disown_groups(void)
{
    for (primuscomm_group *group = open_groups; group; group = group->next_open) {
        for (int32_t i = 0; i < link_count(group); i++)
            comm_close(&group->links[i]);
        snprintf(group->failure, sizeof group->failure, "a group cannot be used after a fork");
        group->failed = PRIMUSCOMM_BAD_ARGUMENT;
        group->broken = group->inherited = true;
    }
    open_groups = NULL;
    unlock_after_fork();
}

void comm_monitor_leave_first_at_exit(void)
{
    on_exit(leave_at_exit, NULL);
}

static void register_handlers(void)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, disown_groups);
    comm_monitor_leave_first_at_exit();
}

primuscomm_status comm_start_thread(pthread_t *thread, void *(*body)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot start a thread: %s", strerror(error))
                 : PRIMUSCOMM_OK;
}

primuscomm_status comm_monitor_start(primuscomm_group *group)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
    if ((group->wake_monitor = eventfd(0, EFD_CLOEXEC)) < 0)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot make an event: %m");
    primuscomm_status status = comm_start_thread(&group->monitor, watch, group);
    if (status != PRIMUSCOMM_OK)
        return comm_close(&group->wake_monitor), status;
    pthread_mutex_lock(&open_groups_mutex);
    group->next_open = open_groups;
    open_groups = group;
    pthread_mutex_unlock(&open_groups_mutex);
    return PRIMUSCOMM_OK;
}

static bool neighbours_have_left(const primuscomm_group *group)
{
    for (int32_t rank = 0; rank < group->size; rank++)
        if (rank != group->rank && group->peers[rank].local_rank >= 0 &&
            !group->peers[rank].has_left)
            return false;
    return true;
}

bool comm_monitor_stop(primuscomm_group *group, double wait_seconds)
{
    if (group->wake_monitor >= 0) {
        pthread_mutex_lock(&open_groups_mutex);
        primuscomm_group **link = &open_groups;
        while (*link != group)
            link = &(*link)->next_open;
        *link = group->next_open;
        pthread_mutex_unlock(&open_groups_mutex);
        announce_leave(group);
        for (double end = comm_now() + wait_seconds;
             comm_now() < end && !neighbours_have_left(group);)
            usleep(1000);
        eventfd_write(group->wake_monitor, 1);
        pthread_join(group->monitor, NULL);
        comm_close(&group->wake_monitor);
    }
    for (int32_t i = 0; group->links && i < link_count(group); i++)
        comm_close(&group->links[i]);
    return neighbours_have_left(group);
}
