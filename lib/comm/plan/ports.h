/*
 * Carries a plan's port channels to other hosts. A step becomes a message: a head that names the
 * target, and then the data.
 *
 * A plan_ports lives for one run, and borrows the launch. The caller closes it, after a failure
 * too.
 */
#pragma once

#include "../group/transport.h"
#include "launch.h"

typedef struct {
    struct {
        plan_place place;
        int64_t bytes; /* 0 for a signal */
    } head;
    primuscomm_transfer parts[2];
} plan_message;

/* One incoming message for each rank and one outgoing message for each block can be in flight. */
typedef struct {
    const plan_launch *launch;
    int64_t *expected; /* messages, by rank */
    plan_message *messages;
    comm_progress *progress; /* two for each message */
    bool is_busy;            /* as for a comm_waiter */
} plan_ports;

/* For a group on several hosts. */
primuscomm_status plan_ports_open(plan_ports *ports, const plan_launch *launch);
void plan_ports_close(plan_ports *ports, bool failed);
/* Call it for the same step until it is `done`. */
primuscomm_status plan_ports_send(plan_ports *ports, size_t block, const plan_step *step,
                                  bool *done);
primuscomm_status plan_ports_receive(plan_ports *ports, bool *moved, bool *all_done);
