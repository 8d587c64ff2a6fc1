/* The results of a Dockerfile's steps. Each has a layer, with the times of times.h. Later steps run
 * on its snapshot instead: the same files with their real times, by which tools such as make
 * compare them with what a cache mount holds. */
#pragma once

#include "build/context.h"
#include "ops/times.h"

/* The start of the detail of every such step. */
typedef struct {
    bool is_uncached; /* --no-cache */
    bool is_read;     /* a later step runs on its files, or copies them */
} pb_op;

/* Adds a step on the stage `below`, whose place there stands for its name in keys. */
pb_step *pb_op_add(pb_build *build, const char *name, const pb_step_kind *kind,
                   const pb_steps *below, pb_op *detail);
bool pb_op_is_outdated(const pb_step *step, const json_t *record);
/* Tells the steps that their files will be needed, and not only their names. */
void pb_ops_will_read(const pb_steps *steps);

/* The times of the layers below it, for a step that begins now. */
pb_times pb_snapshot_times(const pb_step *step);
/* The latest time in these identified steps. */
time_t pb_snapshot_latest(const pb_build *build, const pb_steps *steps);
/* Packs a surveyed tree as the step's layer, unless it is empty. `adjust` comes first. */
int pb_snapshot_pack(pb_step *step, const char *tree, const pb_times *times,
                     pb_entry_adjuster *adjust, void *context);
/* Moves the packed tree into the cache. An outline has every name, but its files are empty. */
int pb_snapshot_keep(const pb_step *step, const char *tree, bool is_outline);
/* For a snapshot whose times no longer hold. */
int pb_snapshot_forget(const pb_step *step);
/* Makes the snapshot the step's tree, if the cache has it or it has no layer. */
bool pb_snapshot_recall(pb_step *step);
/* An `unpack`: the snapshot, or else the layer. */
int pb_snapshot_unpack(pb_step *step);
/* As pb_steps_unpack, but outlines will do. */
int pb_snapshot_outline(const pb_steps *steps, pb_strings *stack);
