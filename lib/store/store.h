/* The cache on disk. Several processes may use it at once: everything appears by rename. */
#pragma once

#include "core/json.h"
#include "core/tree.h"

typedef struct {
    char *root;    /* as the user named it, made absolute */
    char *blobs;   /* layers, manifests and downloads, by SHA-256 */
    char *records; /* what each key gave */
    char *trees;   /* unpacked layers */
    char *git, *memos, *locks, *logs;
    char *guard;     /* locked to start a process or to remove entries, and shared to use one */
    pb_scratch work; /* this process's own; swept by a later one if we are killed */
    int work_lock;
    struct timespec opened;
} pb_store;

/* `dir` may be NULL for the default. Trees are kept apart by `id_mode`, which decides their
 * owners. */
int pb_store_open(pb_store *store, const char *dir, const char *id_mode);
void pb_store_release(pb_store *store);

/* Whether the first release may have made it. Later ones leave a mark in a cache that they make. */
bool pb_store_is_from_first_release(const pb_store *store);

/* Sets the change time, which keeps `cache gc` from the entry while this process lives. */
void pb_store_mark_use(const pb_store *store, const char *path);

char *pb_store_blob_path(const pb_store *store, const pb_digest *digest);
/* `size` may be -1. A blob that was written to, or has another size, is read, and removed if it is
 * damaged. */
bool pb_store_has_blob(const pb_store *store, const pb_digest *digest, int64_t size);
int pb_store_put_bytes(const pb_store *store, const void *data, size_t size, pb_digest *digest);
/* Reads the blob, and fails after removing it if it is damaged. */
int pb_store_check_blob(const pb_store *store, const pb_digest *digest);
/* The same for a blob that is about to leave the cache, unless this run has written it. */
int pb_store_check_old_blob(const pb_store *store, const pb_digest *digest);
/* Whether a failure since the last call has removed a damaged blob, so that another try may pass.
 */
bool pb_store_has_dropped_damage(void);
/* Reads a small blob and checks it. */
int pb_store_read_blob(const pb_store *store, const pb_digest *digest, pb_buffer *content);

/* A blob that is being written. */
typedef struct {
    int fd;
    char *path;
} pb_new_blob;

int pb_new_blob_open(pb_new_blob *blob, const pb_store *store);
int pb_new_blob_commit(pb_new_blob *blob, const pb_store *store, const pb_digest *digest);
void pb_new_blob_release(pb_new_blob *blob);

/* NULL if there is none, or a damaged one. */
json_t *pb_store_get_record(const pb_store *store, const pb_digest *key);
int pb_store_put_record(const pb_store *store, const pb_digest *key, const json_t *record);

char *pb_store_tree_path(const pb_store *store, const pb_digest *id);
bool pb_store_has_tree(const pb_store *store, const pb_digest *id);
/* It also compares each file's name, mode, size and time, and gives up a tree that has changed. */
bool pb_store_has_whole_tree(const pb_store *store, const pb_digest *id);
/* Moves `dir` into the store, unless that has the tree already. */
int pb_store_put_tree(const pb_store *store, const pb_digest *id, const char *dir);

/* Waits until nobody else works on `key`. Closing the descriptor ends the claim. */
int pb_store_claim(const pb_store *store, const pb_digest *key);
/* The same for the folder of a build, which outlasts the process. Those of the same family with
 * another key are removed, so that a component leaves at most one behind. */
int pb_store_claim_build(const pb_store *store, const pb_digest *family, const pb_digest *key,
                         char **dir);
/* The folder of a build, by the last part of its path. */
char *pb_store_build_path(const pb_store *store, const char *name);
char *pb_store_ccache_path(const pb_store *store, const char *component);
/* The folder of a Dockerfile's cache mount. */
char *pb_store_mount_path(const pb_store *store, const pb_digest *id);
/* The list of the outputs and secrets of earlier runs. */
char *pb_store_own_files_path(const pb_store *store);
