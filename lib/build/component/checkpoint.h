/*
 * Tracks which files in a build tree are finished, so that a killed build can resume safely.
 *
 * Ninja keeps its own log of that. For make, the build's processes are polled. After a host crash,
 * only what was synced to disk is trusted.
 *
 * The build tree owns its checkpoint. The log descriptor is borrowed from the runner.
 */
#pragma once

#include "build/component/make_jobs.h"
#include "core/json.h"

typedef struct {
    char *tree, *journal;
    char *tmp; /* what the compile wrote to /tmp */
    char *progress_path, *synced_path;
    /* The members are "boot", "inside" (the tree's path in the sandbox), "journal" (the bytes of it
     * that were read), "running" (paths), "failed" (targets), "began", "suspect_since", "watched"
     * and "complete". Times come from the clock that stamps files. A file that changed after the
     * last poll may be unfinished. While commands run, the time of that poll is the progress file's
     * own mtime. */
    json_t *progress;
    double last_sync, sync_seconds;
    json_int_t last_known;
    bool lost_configuration; /* the rollback removed a generated build file */
    int log;
    off_t log_read;
} pb_checkpoint;

/* The checkpoint's files are in `dir`, beside the folder `tree`. */
int pb_checkpoint_open(pb_checkpoint *checkpoint, const char *dir, const char *tree);
void pb_checkpoint_release(pb_checkpoint *checkpoint);
bool pb_checkpoint_exists(const pb_checkpoint *checkpoint);
int pb_checkpoint_discard(pb_checkpoint *checkpoint);

/* Notes that every file now in the tree is complete. */
int pb_checkpoint_begin(pb_checkpoint *checkpoint, const char *inside, int log);
/* The `watch` callback of a sandbox command. Returns the seconds until the next poll. */
double pb_checkpoint_watch(void *checkpoint, pid_t first_process);
/* Notes that all of make's jobs have ended. */
void pb_checkpoint_mark_idle(pb_checkpoint *checkpoint);
int pb_checkpoint_mark_complete(pb_checkpoint *checkpoint);
bool pb_checkpoint_is_complete(const pb_checkpoint *checkpoint);

/* Removes every file that may be unfinished from `saved` and from its /tmp. A source file is
 * restored from `fresh`. */
int pb_checkpoint_roll_back(pb_checkpoint *checkpoint, const char *saved, const char *fresh);
