/* The times that a Dockerfile's layer gives its files. One in whole seconds was set on purpose, as
 * by tar, and stays. Any other came from a clock, and would make each build's layer different.
 * Those become the seconds that follow all earlier times of the stage, one for each burst of
 * writes, which keeps their order. */
#pragma once

#include "core/tree.h"

typedef struct {
    time_t latest;          /* of the layers below; after the survey, of this one too */
    time_t began;           /* when the step did */
    bool is_flat;           /* all is one burst */
    const time_t *limit;    /* if set, clock times and later ones become this */
    time_t first;           /* of the new seconds */
    PB_LIST(double) bursts; /* when each began */
    uint64_t bytes;
} pb_times;

int pb_times_survey(pb_times *times, const char *tree);
time_t pb_times_map(const pb_times *times, const struct stat *status);
/* Python's bytecode holds its source's time, which must follow. Adds those sources to `paths`. */
int pb_times_patch_bytecode(const pb_times *times, const char *tree, pb_strings *paths);
/* Once the tree is packed: gives its folders, and the Python sources, the layer's times. */
int pb_times_stamp(const pb_times *times, const char *tree, const pb_strings *sources);
void pb_times_release(pb_times *times);
