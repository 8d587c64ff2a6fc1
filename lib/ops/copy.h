/*
 * The operation that puts files into a stage: a Dockerfile's COPY, ADD and WORKDIR.
 *
 * The step borrows its pb_copy_op, so that and all that it points to must live as long as the
 * build. The caller zeroes and releases a pb_copy_files.
 */
#pragma once

#include "build/sources/sources.h"
#include "ops/selection.h"
#include "ops/snapshot.h"

/* A build context on the host. */
typedef struct {
    const char *dir;
    pb_strings ignored; /* the patterns of its .dockerignore */
} pb_context_folder;

typedef struct {
    enum { PB_COPY_PATH, PB_COPY_TEXT, PB_COPY_DOWNLOAD, PB_COPY_GIT } kind;
    const char *path; /* a pattern; the name of a text or a download; a folder in a repository */
    const char *text; /* or the download's URL */
    pb_digest digest; /* of the download */
    const pb_pinned_source *git;
    bool unpacks; /* if it is a tar archive */
} pb_copy_source;

/* With no source, the operation only makes the folder `to`. */
typedef struct {
    pb_op op;
    PB_LIST(pb_copy_source) sources;
    const pb_context_folder *folder; /* what paths are in; if NULL, they are in `from` */
    pb_steps from;
    const char *to;           /* absolute */
    const char *owner, *mode; /* or NULL */
    pb_strings excluded;
    bool keeps_parents;
    bool is_linked;   /* --link: independent of the stage */
    bool is_mounted;  /* its one path has no wildcards, and a folder is copied itself */
    pb_digest digest; /* of the folder's files, once described */
    pb_digest times;  /* the same for their times, if it is only mounted */
} pb_copy_op;

pb_step *pb_copy_add(pb_build *build, const char *name, const pb_steps *below, pb_copy_op *copy);
/* Adds a copy onto an empty stage. Its result is no layer, but a tree for other steps to mount. */
pb_step *pb_copy_add_tree(pb_build *build, const char *name, pb_copy_op *copy);
/* NULL for a step of another kind. */
const pb_copy_op *pb_copy_op_of(const pb_step *step);

/* The files of a copy's sources, in their order. */
typedef struct {
    pb_matches matches;
    PB_LIST(bool) are_archives; /* for each match */
    pb_scratch scratch;
} pb_copy_files;

/* With `only_paths`, skips the other kinds of source, and unpacks nothing. */
int pb_copy_files_gather(const pb_step *step, bool only_paths, pb_copy_files *files);
/* `times` may be NULL. */
int pb_copy_files_digest(const pb_step *step, pb_digest *digest, pb_digest *times);
void pb_copy_files_release(pb_copy_files *files);
int pb_copy_fetch(pb_step *step);
