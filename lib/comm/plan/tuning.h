/*
 * The tuning table, which names the fastest choice for each size.
 *
 * There is one table in a process. The registry loads it under its lock, and a choice is borrowed
 * from it.
 */
#pragma once

#include "settings.h"

primuscomm_status plan_tuning_load(void);
/* A plan's id, "built-in", or NULL if the table does not say. A size takes the row of the next
 * larger one that was measured, or else the last. */
const char *plan_tuning_choice(const char *key, uint64_t bytes);
