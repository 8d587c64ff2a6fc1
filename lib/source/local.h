/* Files and folders on the host as inputs of a step. Only names, bytes, symlinks, hard links,
 * attributes and the owner's execute bit count; times, owners and the umask do not. A pb_local owns
 * `patterns` and borrows the rest. */
#pragma once

#include "core/digest.h"
#include "core/tree.h"

typedef struct {
    const char *path;
    pb_strings patterns;      /* of paths or names to leave out */
    const pb_strings *hidden; /* host paths to leave out, such as the cache and the outputs */
    bool is_fast;             /* as in pb_file_walk */
} pb_local;

void pb_local_release(pb_local *local);
bool pb_local_excludes(const char *pattern, const char *path);

/* Visits what is not left out, with modes made 0644 or 0755. A lone file has the path "". */
int pb_local_walk(const pb_local *local, pb_visitor *visit, void *context);

/* Any selection of the host's files, given as a function that walks them. */
typedef struct {
    int (*walk)(const void *source, pb_visitor *visit, void *context);
    const void *source;
    const char *top; /* a folder whose attributes count though it is not visited, or "" */
    bool is_fast;    /* large files go through fast_hash.h, which the first release did not have */
} pb_file_walk;

/* These read no file when `memo_dir` remembers a tree with the same inodes and change times. */
int pb_files_digest(const pb_file_walk *files, const char *memo_dir, pb_digest *digest);
int pb_local_digest(const pb_local *local, const char *memo_dir, pb_digest *digest);
/* Fails if the files no longer have that digest, so that no result is cached under a wrong key. */
int pb_local_check(const pb_local *local, const char *memo_dir, const pb_digest *digest);
int pb_local_copy(const pb_local *local, const char *dir);
