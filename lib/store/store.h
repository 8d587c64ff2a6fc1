/* The cache on disk: blobs, cache entries ("records") and unpacked trees. Several processes and
 * threads may use it at once, because everything appears by rename. The store owns the paths in its
 * struct. The caller frees a returned path or JSON value, and closes a returned lock. */
#pragma once

#include "core/json.h"
#include "core/tree.h"

typedef struct {
    char *root;    /* as the user named it, made absolute */
    char *blobs;   /* layers, manifests and downloads, by SHA-256 */
    char *records; /* cache entries, by key */
    char *trees;   /* unpacked layers */
    char *git, *memos, *locks, *logs;
    char *guard;     /* a lock: exclusive to open or collect the cache, shared to use an entry */
    pb_scratch work; /* this process's temporary files; a later one removes any leftovers */
    int work_lock;
    struct timespec opened;
} pb_store;

/* `dir` may be NULL for the default. Each `id_mode` has its own trees, since their files' owners
 * depend on it. */
int pb_store_open(pb_store *store, const char *dir, const char *id_mode);
void pb_store_release(pb_store *store);

/* Whether release 0.1.0 may have made this cache. Later releases put a marker file in a new one. */
bool pb_store_is_from_first_release(const pb_store *store);

/* Updates the entry's ctime, so that `cache gc` leaves it alone while this process lives. */
void pb_store_touch(const pb_store *store, const char *path);

char *pb_store_blob_path(const pb_store *store, const pb_digest *digest);
/* `size` may be -1. A blob that has lost its integrity stamp or has another size is hashed, and
 * removed if it is damaged. */
bool pb_store_has_blob(const pb_store *store, const pb_digest *digest, int64_t size);
int pb_store_put_bytes(const pb_store *store, const void *data, size_t size, pb_digest *digest);
/* Hashes the blob. If it is damaged, this removes it and fails. */
int pb_store_check_blob(const pb_store *store, const pb_digest *digest);
/* Checks a blob that is about to be exported in the same way, unless this run wrote it. */
int pb_store_check_old_blob(const pb_store *store, const pb_digest *digest);
/* Whether a damaged blob has been removed since the last call, so that a retry may succeed. */
bool pb_store_removed_damaged_blob(void);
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

/* Returns the cache entry, or NULL if it is missing or damaged. */
json_t *pb_store_get_record(const pb_store *store, const pb_digest *key);
int pb_store_put_record(const pb_store *store, const pb_digest *key, const json_t *record);

char *pb_store_tree_path(const pb_store *store, const pb_digest *id);
bool pb_store_has_tree(const pb_store *store, const pb_digest *id);
/* Like pb_store_has_tree, but also checks each file's name, mode, size and time against the tree's
 * integrity stamp. A tree that has changed counts as missing from then on. */
bool pb_store_has_intact_tree(const pb_store *store, const pb_digest *id);
/* Moves `dir` into the store, unless that has the tree already. */
int pb_store_put_tree(const pb_store *store, const pb_digest *id, const char *dir);

/* Waits until nobody else works on `key`. Closing the returned descriptor releases the lock. */
int pb_store_lock_key(const pb_store *store, const pb_digest *key);
/* Locks a build tree, which outlives the process, and sets `dir` to its path. Unlocked trees of the
 * same `family` with another key are removed, so a component leaves at most one behind. */
int pb_store_lock_build_tree(const pb_store *store, const pb_digest *family, const pb_digest *key,
                             char **dir);
/* The folder of a build tree, given the last part of its path. */
char *pb_store_build_path(const pb_store *store, const char *name);
char *pb_store_ccache_path(const pb_store *store, const char *component);
/* The folder of a Dockerfile's cache mount. */
char *pb_store_mount_path(const pb_store *store, const pb_digest *id);
/* The file that lists the outputs and secret files of earlier runs. */
char *pb_store_own_files_path(const pb_store *store);
