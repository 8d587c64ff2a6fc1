/* Port channels to other hosts. A step becomes a head that says where, and then its bytes. */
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

/* One letter from each rank and one from each block can be on its way. */
typedef struct {
    const plan_launch *launch;
    int64_t *expected; /* letters, by rank */
    plan_message *messages;
    comm_progress *progress; /* two for each letter */
    bool is_busy;            /* as for a comm_waiter */
} plan_ports;

/* For a group on several hosts. */
primuscomm_status plan_ports_open(plan_ports *ports, const plan_launch *launch);
void plan_ports_close(plan_ports *ports, bool failed);
/* Call it for the same step until it is `done`. */
primuscomm_status plan_ports_send(plan_ports *ports, size_t block, const plan_step *step,
                                  bool *done);
primuscomm_status plan_ports_receive(plan_ports *ports, bool *moved, bool *all_done);
