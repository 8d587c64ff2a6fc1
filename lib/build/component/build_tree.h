/* A component's source and objects, in a folder of the cache that outlasts a kill or a failure. */
#pragma once

#include "build/component/checkpoint.h"
#include "build/job.h"

/* In its folder: the tree itself, and the rest of what a failure left. */
#define PB_TREE_FOLDER "tree"
#define PB_FAILURE_FOLDER "failure"

/* Starts zeroed. */
typedef struct {
    const pb_step *component;
    char *dir;
    int lock;
    bool resumable, resumed;
    bool keep; /* on release */
    pb_checkpoint checkpoint;
} pb_build_tree;

/* A family has one tree at most, which serves the builds that have its key. */
pb_digest pb_build_tree_family(const pb_step *component);
pb_digest pb_build_tree_key(const pb_step *component);

int pb_build_tree_open(pb_build_tree *tree, const pb_step *component);
void pb_build_tree_release(pb_build_tree *tree);
/* Makes it the job's build folder. */
int pb_build_tree_share(const pb_build_tree *tree, pb_job *job, int mode);

/* Empties it. What an earlier try left is set aside, if the build can resume. */
int pb_build_tree_start_afresh(pb_build_tree *tree);
/* Puts that back in place of the fresh source, without what is unfinished in it. From here on
 * the job's /tmp is kept with the tree, until it is covered. */
int pb_build_tree_resume(pb_build_tree *tree, pb_job *job);

/* Around the commands that a later try may go on with. */
int pb_build_tree_watch(pb_build_tree *tree, pb_job *job);
void pb_build_tree_stop_watching(pb_build_tree *tree, pb_job *job);

int pb_build_tree_mark_complete(pb_build_tree *tree);
bool pb_build_tree_is_complete(const pb_build_tree *tree);
