/*
 * Stores the results of a Dockerfile's steps.
 *
 * Each step has a layer, with the reproducible times of times.h. Later steps run on its snapshot
 * instead: the same files with their real times, which tools such as make compare with the files in
 * a cache mount. The cache owns the snapshots.
 */
#pragma once

#include "build/context.h"
#include "ops/times.h"

/* The first member of the `detail` of every such step. */
typedef struct {
    bool is_uncached; /* --no-cache */
    bool is_read;     /* a later step runs on its files, or copies them */
} pb_op;

/* Adds a step on top of `below`. Keys use its position in the stage in place of its name. */
pb_step *pb_op_add(pb_build *build, const char *name, const pb_step_kind *kind,
                   const pb_steps *below, pb_op *detail);
bool pb_op_is_outdated(const pb_step *step, const json_t *record);
/* Marks steps whose file contents will be needed, and not only their names. */
void pb_ops_will_read(const pb_steps *steps);

/* Returns the initial pb_times for a step that begins now. */
pb_times pb_snapshot_times(const pb_step *step);
/* Returns the newest mtime in these finished steps. */
time_t pb_snapshot_latest(const pb_build *build, const pb_steps *steps);
/* Packs a tree that pb_times_scan has seen as the step's layer, unless it is empty. `adjust` is
 * called before each time is mapped. */
int pb_snapshot_pack(pb_step *step, const char *tree, const pb_times *times,
                     pb_entry_adjuster *adjust, void *context);
/* Moves the packed tree into the cache. An outline has every name, but its files are empty. */
int pb_snapshot_keep(const pb_step *step, const char *tree, bool is_outline);
/* Drops a snapshot whose times are out of date. */
int pb_snapshot_forget(const pb_step *step);
/* Makes the snapshot the step's tree, if the cache has it or it has no layer. */
bool pb_snapshot_find(pb_step *step);
/* An `unpack` function that uses the snapshot if there is one, and otherwise the layer. */
int pb_snapshot_unpack(pb_step *step);
/* Like pb_steps_unpack, but accepts outlines. */
int pb_snapshot_outline(const pb_steps *steps, pb_strings *stack);
