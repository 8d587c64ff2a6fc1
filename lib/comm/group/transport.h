/*
 * The interface of the transports that carry bytes between two ranks: shared memory within a host,
 * and UCX between hosts.
 *
 * The group opens and closes its transports. The caller owns a comm_progress. It keeps that and the
 * transfer's data in place until the transfer is done, cancelled or halted.
 */
#pragma once

#include "group.h"

/* Each lane has its own order of messages, and is used by one thread at a time. */
typedef enum { LANE_CALLS, LANE_PROXY } comm_lane;

/* How far a transfer has come. All fields but the first three start as zero. */
typedef struct comm_progress {
    comm_lane lane;
    uint32_t signature;
    bool from_gpu; /* only if the transport reads_gpu_memory */
    bool begun, done;
    size_t moved;
    void *request; /* UCX's */
    struct comm_progress *next_open, **link_to_it;
} comm_progress;

/* Only the first four are required. Those that take no peer are called on each open transport. */
struct comm_transport {
    /* All ranks call it. */
    primuscomm_status (*open)(primuscomm_group *group);
    void (*close)(primuscomm_group *group);
    const char *(*name)(primuscomm_group *group, int32_t peer);
    /* Moves what can be moved without a wait, and sets `moved` if there was any. */
    primuscomm_status (*advance)(primuscomm_group *group, const primuscomm_transfer *transfer,
                                 comm_progress *progress, bool *moved);
    /* Whether a transfer may begin before the one ahead of it is done. */
    bool overlaps;

    bool (*reads_gpu_memory)(primuscomm_group *group, int32_t peer, primuscomm_backend backend);
    /* Drives transfers that have begun. Returns whether it has had work lately. */
    bool (*poll)(primuscomm_group *group);
    /* Polls until there is no more work. The monitor thread calls it, so that bytes move between
     * calls. */
    void (*drain_progress)(primuscomm_group *group);
    /* Sends what the transport has buffered. */
    void (*flush)(primuscomm_group *group);
    /* Cancels a transfer, so that its memory may be freed. */
    void (*cancel)(primuscomm_group *group, comm_progress *progress);
    /* Ends all transfers for good, so that none touches its memory later. */
    void (*halt)(primuscomm_group *group);
    /* Keeps our threads out of a library whose exit handlers are about to run. */
    void (*disable_at_exit)(primuscomm_group *group);
};

extern const comm_transport comm_shm_transport, comm_ucx_transport;

#define ON_EACH_TRANSPORT(group, function)                                                         \
    for (size_t each_ = 0; each_ < COUNT((group)->transports); each_++)                            \
        if ((group)->transports[each_] && (group)->transports[each_]->function)                    \
    (group)->transports[each_]->function(group)

static inline primuscomm_status comm_advance(primuscomm_group *group,
                                             const primuscomm_transfer *transfer,
                                             comm_progress *progress, bool *moved)
{
    return progress->done
               ? PRIMUSCOMM_OK
               : group->peers[transfer->peer].transport->advance(group, transfer, progress, moved);
}

static inline bool comm_poll(primuscomm_group *group)
{
    bool is_busy = false;
    for (size_t i = 0; i < COUNT(group->transports); i++)
        is_busy |=
            group->transports[i] && group->transports[i]->poll && group->transports[i]->poll(group);
    return is_busy;
}

/* Fails with MISMATCH unless a message belongs to the same call and has the expected size. */
primuscomm_status comm_check_message(const primuscomm_group *group,
                                     const primuscomm_transfer *transfer, bool same_call,
                                     size_t bytes);
