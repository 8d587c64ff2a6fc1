/* Rank 0's side of the orders. A rank that fails to answer is a suspect, and gets no more of them.
 */
#pragma once

#include "agent.h"

typedef struct {
    check_agent *agent;
    check_run run;
    check_message *commands; /* [ranks]: their bodies are borrowed; COMMAND_WAIT is none */
    check_message *replies;  /* [ranks]: of the last round */
    comm_buffer (*addresses)[MAX_RAILS]; /* [ranks, devices] */
    double last_heartbeat;
} check_coordinator;

/* Gives all the orders, collects the answers, and clears the orders. A lost rank's answer has
 * failed. */
void check_send_commands(check_coordinator *self);
/* `error` is empty unless the check itself has failed. */
void check_send_end(check_coordinator *self, bool passed, const char *error);
