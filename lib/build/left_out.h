/* The files that no layer takes: those that differ from run to run or describe the build's host,
 * and caches. */
#pragma once

#include "build/normal_form.h"

#define PB_USER_CACHE "root/.cache"

typedef enum {
    PB_SHIPS,
    PB_LEFT_OUT,
    PB_LEFT_OUT_ALOUD, /* it lies in a cache that no known tool fills, and may be meant to ship */
} pb_fate;

/* A folder that is left out still ships if something in it does. */
pb_fate pb_fate_of(const pb_layer_rules *rules, const pb_entry *entry);

/* Warns of the names below PB_USER_CACHE that a step has lost. */
void pb_warn_of_left_out(const char *step, const json_t *names);
