/*
 * Places selected files on top of a stage, by the rules of COPY, in a tree that becomes a layer.
 *
 * A pb_placement borrows `owner` and `mode`. It owns the rest, and releasing it deletes the tree
 * unless that was moved into the cache.
 */
#pragma once

#include "core/json.h"
#include "ops/selection.h"
#include "sandbox/account.h"

/* Set the first five fields, and zero the rest. */
typedef struct {
    const pb_account *owner; /* of all that is copied or made; NULL keeps the owners */
    const char *mode;        /* as in mode.h, or NULL */
    bool with_content;       /* otherwise the tree's files are empty */
    bool keeps_top;          /* the folder that is copied into gets the mode of its source */
    pb_strings stack;        /* of the stage; once open, the tree lies on top */
    pb_scratch tree;
    PB_LIST(pb_selected_file) notes; /* where each entry comes from, and what it is to be */
    json_t *note_of, *first_names;
    char *last_folder;
    pb_strings last_copies; /* of that folder in the stack */
    uint64_t bytes;
    unsigned generation;
} pb_placement;

int pb_placement_open(pb_placement *self, const char *work_dir);
void pb_placement_release(pb_placement *self);

/* Makes a folder and those that lead to it, following symlinks. */
int pb_place_folder(pb_placement *self, const char *path);
/* A folder's content goes into `to`. So does a file, if `to` is a folder or ends in a slash. */
int pb_place_match(pb_placement *self, const pb_match *match, const char *to);
/* An unpacked archive replaces whatever is in its way, and keeps its modes. */
int pb_place_archive(pb_placement *self, const pb_match *match, const char *to);
/* Gives the tree its owners, modes and times. */
int pb_placement_finish(pb_placement *self);
/* The pb_entry_adjuster that makes the layer writer read each file from its source. */
int pb_placement_adjust(pb_entry *entry, void *placement);
