/*
 * Decides which files stay out of a layer: caches, files that differ from run to run, and files
 * that describe the build host.
 */
#pragma once

#include "build/normal_form.h"

#define PB_USER_CACHE "root/.cache"

typedef enum {
    PB_SHIPS,
    PB_LEFT_OUT,
    PB_LEFT_OUT_WITH_WARNING, /* in an unknown tool's cache */
} pb_inclusion;

/* A folder that is left out still ships if something in it does. */
pb_inclusion pb_inclusion_of(const pb_layer_rules *rules, const pb_entry *entry);

/* Warns of the names under PB_USER_CACHE that were left out of a step's layer. */
void pb_warn_of_left_out(const char *step, const json_t *names);
