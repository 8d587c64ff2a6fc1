/* A wait budget: how long an optional server, such as a shared cache, may delay the build. Once it
 * is spent, every request to that server fails at once. Budgets are never freed, and threads may
 * share them. */
#pragma once

#include <stdbool.h>

enum { PB_WAIT_BUDGET_SECONDS = 15 };

typedef struct pb_wait_budget pb_wait_budget;

/* Returns the same budget for the same `name`. */
pb_wait_budget *pb_wait_budget_for(const char *name);

/* These take NULL for an unlimited budget. */
bool pb_wait_budget_is_spent(pb_wait_budget *wait_budget);
/* Notes that one request has stalled for `seconds`. Returns whether it may keep waiting. */
bool pb_wait_budget_allows_stall(pb_wait_budget *wait_budget, double seconds);
/* Charges the pause before a retry. Returns whether to make that retry. */
bool pb_wait_budget_allows_retry(pb_wait_budget *wait_budget, double seconds);
/* Fails, saying that the server was given up. */
int pb_wait_budget_failure(void);
