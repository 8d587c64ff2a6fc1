/*
 * Selects files of a build context or of a stage, as COPY's sources name them.
 *
 * A view borrows `ignored`, and owns its lists. Matches own their strings. The caller releases
 * both.
 */
#pragma once

#include "core/tree.h"
#include "source/docker_patterns.h"

/* A root folder that symlinks cannot escape. A build context is a stack of one folder. */
typedef struct {
    pb_strings stack;
    const pb_docker_patterns *ignored; /* or NULL */
    PB_LIST(struct stat) hidden;       /* primusbuild's own files in it */
    bool is_context;                   /* so every file is owned by root */
} pb_view;

void pb_view_hide(pb_view *view, const pb_strings *host_paths);
void pb_view_release(pb_view *view);

typedef struct {
    char *path; /* below the match, which has "" */
    char *host; /* NULL for the root of an empty stack */
    struct stat status;
} pb_selected_file;

typedef struct {
    char *name; /* its own, and not that of a symlink's target */
    PB_LIST(pb_selected_file)
    files; /* the match itself, and then all below it; a folder comes first */
} pb_match;

typedef PB_LIST(pb_match) pb_matches;

typedef struct {
    const char *pattern;
    const pb_docker_patterns *excluded; /* or NULL */
    bool keeps_parents; /* there is one match: the root, or what comes before "/./" */
    bool is_literal;    /* it has no wildcards */
} pb_request;

/* Adds to `matches`. A wildcard may match nothing, but a plain path must exist. */
int pb_select(const pb_view *view, const pb_request *request, pb_matches *matches);
void pb_matches_release(pb_matches *matches);

/* Copies the contents of the view's folder `path` into `dir`. Existing files there are replaced,
 * and no symlink is followed. */
int pb_view_write(const pb_view *view, const char *path, const char *dir, bool keeps_owners);
/* The same for a folder that is already selected. */
int pb_match_write(const pb_match *match, const char *dir, bool keeps_owners);
/* Creates `name` in the folder `parent` as a copy of `file`, which is no folder. The caller sets
 * its metadata. */
int pb_selected_file_create(const pb_selected_file *file, int parent, const char *name,
                            bool with_content);
