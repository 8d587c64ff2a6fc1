/*
 * Makes the file times in a Dockerfile's layer reproducible.
 *
 * A time in whole seconds was set on purpose, as by tar, and is kept. Any other time came from the
 * clock, and would differ in each build. Those are mapped to the seconds after the stage's newest
 * time, one second for each burst of writes, which keeps their order.
 *
 * A pb_times borrows `limit`, and the caller releases it.
 */
#pragma once

#include "core/tree.h"

typedef struct {
    time_t latest;          /* of the layers below; after the scan, of this one too */
    time_t began;           /* when the step started */
    bool is_flat;           /* treat all writes as one burst */
    const time_t *limit;    /* if set, clock times and later ones become this */
    time_t first;           /* of the new seconds */
    PB_LIST(double) bursts; /* when each began */
    uint64_t bytes;
} pb_times;

int pb_times_scan(pb_times *times, const char *tree);
time_t pb_times_map(const pb_times *times, const struct stat *status);
/* Updates the source time that Python's bytecode stores. Adds those sources to `paths`. */
int pb_times_patch_bytecode(const pb_times *times, const char *tree, pb_strings *paths);
/* Call this after packing. It gives the tree's folders and Python sources the layer's times. */
int pb_times_stamp(const pb_times *times, const char *tree, const pb_strings *sources);
void pb_times_release(pb_times *times);
