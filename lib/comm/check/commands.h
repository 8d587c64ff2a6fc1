/*
 * Rank 0's side of the commands. A rank that does not reply becomes a suspect, and gets no more
 * commands.
 *
 * coordinator.c owns these tables, with the bodies of the replies and the addresses.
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

/* Sends all commands, collects the replies, and clears the commands. A lost rank's reply counts as
 * failed. */
void check_send_commands(check_coordinator *self);
/* `error` is empty unless the check itself has failed. */
void check_send_end(check_coordinator *self, bool passed, const char *error);
