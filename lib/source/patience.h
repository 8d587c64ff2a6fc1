/* How long a server that the build can do without, such as a shared cache, may keep it waiting.
 * Once that time is spent, every request to it fails at once. Safe to share between threads. */
#pragma once

#include <stdbool.h>

enum { PB_PATIENCE_SECONDS = 15 };

typedef struct pb_patience pb_patience;

/* The same for each `name`, for as long as the process lives. */
pb_patience *pb_patience_for(const char *name);

/* These take NULL for endless patience. */
bool pb_patience_is_spent(pb_patience *patience);
/* Says that one request has met silence for so long. Returns whether it may wait on. */
bool pb_patience_bear(pb_patience *patience, double seconds);
/* Counts a pause before another try. Returns whether to make that try. */
bool pb_patience_pause(pb_patience *patience, double seconds);
/* Fails, saying that the server was given up. */
int pb_patience_failure(void);
