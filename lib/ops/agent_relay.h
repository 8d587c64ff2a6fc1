/* A socket of a step's own that leads to the user's ssh agent, so that it can have another owner
 * and mode than the agent's, and the step can change neither. */
#pragma once

#include "core/threads.h"

typedef struct pb_agent_relay pb_agent_relay;

/* Listens at `dir`/`name` until it is freed. `agent` must outlive it. */
int pb_agent_relay_start(const char *dir, const char *name, const char *agent,
                         pb_agent_relay **relay);
void pb_agent_relay_free(pb_agent_relay *relay);
