/* A wait budget: how long an optional server, such as a shared cache, may delay the build. Once it
 * is spent, every request to that server fails at once. Budgets are never freed, and threads may
 * share them. */
#pragma once

#include <stdbool.h>

enum { PB_PATIENCE_SECONDS = 15 };

typedef struct pb_patience pb_patience;

/* Returns the same budget for the same `name`. */
pb_patience *pb_patience_for(const char *name);

/* These take NULL for an unlimited budget. */
bool pb_patience_is_spent(pb_patience *patience);
/* Notes that one request has stalled for `seconds`. Returns whether it may keep waiting. */
bool pb_patience_bear(pb_patience *patience, double seconds);
/* Charges the pause before a retry. Returns whether to make that retry. */
bool pb_patience_pause(pb_patience *patience, double seconds);
/* Fails, saying that the server was given up. */
int pb_patience_failure(void);
