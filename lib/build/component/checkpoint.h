/* What in a build tree is known to be finished. Ninja keeps its own log of that, and the build's
 * processes are watched. After the host has crashed, only what was synced to the disk counts. */
#pragma once

#include "build/component/make_jobs.h"
#include "core/json.h"

typedef struct {
    char *tree, *journal;
    char *tmp; /* what the compile wrote to /tmp */
    char *progress_path, *synced_path;
    /* {"boot", "inside": the tree as commands know it, "journal": the bytes of it that were seen,
     *  "running": [PATH], "failed": [TARGET], "began", "suspect_since", "watched", "complete"}
     * Times are those of files. What has changed since the last look is suspect; while commands
     * run, the time of that look is the file's own. */
    json_t *progress;
    double last_sync, sync_seconds;
    json_int_t last_known;
    bool lost_configuration; /* in the roll back */
    int log;
    off_t log_read;
} pb_checkpoint;

/* Its files lie in `dir`, beside the folder `tree`. */
int pb_checkpoint_open(pb_checkpoint *checkpoint, const char *dir, const char *tree);
void pb_checkpoint_release(pb_checkpoint *checkpoint);
bool pb_checkpoint_exists(const pb_checkpoint *checkpoint);
int pb_checkpoint_forget(pb_checkpoint *checkpoint);

/* Says that all in the tree is whole now. */
int pb_checkpoint_begin(pb_checkpoint *checkpoint, const char *inside, int log);
/* A sandbox command's `watch`. */
double pb_checkpoint_watch(void *checkpoint, pid_t first_process);
/* Says that every job has ended. */
void pb_checkpoint_settle(pb_checkpoint *checkpoint);
int pb_checkpoint_mark_complete(pb_checkpoint *checkpoint);
bool pb_checkpoint_is_complete(const pb_checkpoint *checkpoint);

/* Removes from `saved`, and from its /tmp, whatever may be unfinished. A source file is taken from
 * `fresh` again. */
int pb_checkpoint_roll_back(pb_checkpoint *checkpoint, const char *saved, const char *fresh);
