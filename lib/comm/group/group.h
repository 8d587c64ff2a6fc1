/*
 * A group's state, and the functions with which its calls begin, wait and fail.
 *
 * primuscomm_join allocates the group, and primuscomm_leave frees it with all that it points to.
 * One thread at a time makes calls on it. The monitor, proxy and watchdog threads run beside that
 * one. They share the atomic fields, the transports, what `control` guards, and what is fixed after
 * the join.
 */
#pragma once

#include "../src/error.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MAX_RANKS = 4096 };

/* What a rank tells the others in the rendezvous. */
typedef struct {
    char host_name[72];
    uint64_t host;    /* equal where ranks can share memory */
    uint64_t machine; /* equal where they share CPUs */
    uint64_t process;
    uint64_t salt; /* makes the names of its shared-memory files unique */
    cpu_set_t cpus;
    int32_t launch_rank;
    int32_t without_gpu_ipc;
} comm_peer_info;

typedef struct comm_transport comm_transport;

typedef struct {
    const comm_transport *transport;
    int32_t host_number;
    int32_t local_rank; /* -1 on another host */
    atomic_bool has_left;
    int32_t awaits;         /* at rank 0, during a stall query */
    uint64_t last_sweep[2]; /* in which an earlier receive or send was unfinished */
} comm_peer;

typedef struct {
    void *data;
    size_t bytes;
} comm_buffer;

typedef enum { ENDING_LEAVE, ENDING_EXIT, ENDING_FAILED_EXIT } comm_ending;

struct primuscomm_group {
    int32_t rank, size, launch_size;
    int32_t local_size, hosts;
    comm_peer_info *peer_info;
    comm_peer *peers;
    _Atomic double timeout;
    bool without_gpu_ipc;                 /* on any rank */
    int32_t max_blocks, usual_max_blocks; /* of a kernel; 0 is the default */
    unsigned spin_limit;
    const char *call; /* the one that runs, for messages */

    /* Sockets: rank 0 has one to every other rank, and those have only links[0]. */
    int *links;
    pthread_mutex_t control; /* for writing to them, and for `failure` */
    pthread_t monitor;
    int wake_monitor;
    primuscomm_group *next_open;
    _Atomic int32_t awaited; /* the peer that this rank waited for at its last poll */
    _Atomic double last_poll;
    _Atomic int32_t timed_out_rank; /* at rank 0: the first rank to time out, plus one */

    _Atomic primuscomm_status failed; /* the first failure here or elsewhere */
    char failure[ERROR_CAPACITY];
    bool broken;    /* a call here has failed */
    bool inherited; /* through a fork */

    const comm_transport *transports[2];
    struct comm_shm *shm;
    struct comm_ucx *ucx;
    uint64_t sweep;
    comm_buffer scratch, transfers, progress;

    /* stream/ and plan/ keep their state here, with the functions that stop and free it. */
    struct comm_gpu_state *_Atomic gpu_state;
    void (*stop_gpu_state)(primuscomm_group *group, comm_ending ending); /* before leaving */
    void (*free_gpu_state)(primuscomm_group *group, bool alone);
    struct plan_workspace *plans;
    void (*close_plans)(primuscomm_group *group);
};

/* Joins with shared memory alone, and starts no monitor. The caller may then use the links. */
primuscomm_status comm_join_without_monitor(const primuscomm_join_options *options,
                                            primuscomm_group **group);
/* Removes the /dev/shm file of a join that is in progress. A signal handler may call it. */
void comm_shm_abandon(void);

/* Returns a name such as "rank 3 on node7", in a thread-local buffer that is reused after three
 * calls. */
const char *comm_name_of(const primuscomm_group *group, int32_t rank);
/* Grows the buffer to at least `bytes`, aligned to a cache line, and drops its content. */
primuscomm_status comm_reserve(comm_buffer *buffer, size_t bytes);

/* Starts a thread with all signals blocked, so that the program's own threads receive them. */
primuscomm_status comm_start_thread(pthread_t *thread, void *(*body)(void *), void *context);

/* GROUP_CALL wraps every public call in these two. A failed call fails the group on all ranks. */
primuscomm_status comm_begin_call(primuscomm_group *group, const char *call);
primuscomm_status comm_fail_call(primuscomm_group *group, primuscomm_status status);

#define GROUP_CALL(group, name, work)                                                              \
    ({                                                                                             \
        primuscomm_status outcome_ = comm_begin_call(group, name);                                 \
        if (outcome_ == PRIMUSCOMM_OK && (outcome_ = (work)) != PRIMUSCOMM_OK)                     \
            outcome_ = comm_fail_call(group, outcome_);                                            \
        outcome_;                                                                                  \
    })

/* The state of one wait. It starts zeroed, and the caller zeroes it again after any progress. */
typedef struct {
    unsigned spins;
    bool is_busy; /* bytes move, though no transfer has ended */
    double since, noticed;
} comm_waiter;

/* Fails past the deadline, or if the wait for `peer` cannot end. Any thread may call it. */
primuscomm_status comm_check_wait(primuscomm_group *group, comm_waiter *waiter, int32_t peer);
primuscomm_status comm_pause_slowly(primuscomm_group *group, comm_waiter *waiter, int32_t peer);

/* Pauses between two polls. After a short spin, it also makes the check above. */
static inline primuscomm_status comm_pause(primuscomm_group *group, comm_waiter *waiter,
                                           int32_t peer)
{
    if (++waiter->spins > group->spin_limit)
        return comm_pause_slowly(group, waiter, peer);
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    return PRIMUSCOMM_OK;
}
