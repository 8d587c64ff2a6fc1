/*
 * A component's build tree: its source and object files, in a cache folder that survives a failure
 * or a kill, so that the build can resume.
 *
 * The caller owns a pb_build_tree, which holds a lock on the folder while it is open. Releasing it
 * deletes the folder unless `keep` is set.
 */
#pragma once

#include "build/component/checkpoint.h"
#include "build/runner.h"

/* Subfolders: the tree itself, and the other changes that a failed build left. */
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

/* The cache keeps at most one tree for each family (project, component and matrix variant). A build
 * reuses that tree only if the key matches. */
pb_digest pb_build_tree_family(const pb_step *component);
pb_digest pb_build_tree_key(const pb_step *component);

int pb_build_tree_open(pb_build_tree *tree, const pb_step *component);
void pb_build_tree_release(pb_build_tree *tree);
/* Mounts the tree as the runner's build folder. */
int pb_build_tree_share(const pb_build_tree *tree, pb_runner *runner, int mode);

/* Empties the tree. If the build can resume, the earlier attempt's files are moved aside first. */
int pb_build_tree_reset(pb_build_tree *tree);
/* Replaces the fresh source with the earlier attempt's files, minus the unfinished ones. From here
 * on the runner's /tmp is stored with the tree, until it is covered again. */
int pb_build_tree_resume(pb_build_tree *tree, pb_runner *runner);

/* Call these before and after the commands that a later attempt may resume. */
int pb_build_tree_watch(pb_build_tree *tree, pb_runner *runner);
void pb_build_tree_stop_watching(pb_build_tree *tree, pb_runner *runner);

int pb_build_tree_mark_complete(pb_build_tree *tree);
bool pb_build_tree_is_complete(const pb_build_tree *tree);
