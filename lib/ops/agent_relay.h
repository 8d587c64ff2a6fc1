/*
 * Relays a step's socket to the user's ssh agent. The socket can then have another owner and mode
 * than the agent's, and the step cannot change the agent's.
 *
 * The relay works on its own thread until the caller frees it.
 */
#pragma once

#include "core/threads.h"

typedef struct pb_agent_relay pb_agent_relay;

/* Listens at `dir`/`name` until it is freed. `agent` must outlive it. */
int pb_agent_relay_start(const char *dir, const char *name, const char *agent,
                         pb_agent_relay **relay);
void pb_agent_relay_free(pb_agent_relay *relay);
