/* The root of a chroot: a real folder that holds what an overlay would show. Before a command it is
 * synced with the mounts. Afterwards the changes are moved to where an overlay would have put them.
 * The process keeps idle roots for reuse, so a sync copies only what differs from the last
 * command's files. One thread uses a root at a time. */
#pragma once

#include "sandbox/chroot/mounts.h"

/* Identifies one version of a file. No program can set a ctime, so a file with the same fingerprint
 * is unchanged. */
typedef struct {
    uint64_t device, inode;
    int64_t ctime, birth;
} pb_fingerprint;

/* What we have put at one name of the root. */
typedef struct pb_root_node {
    char *name;
    pb_fingerprint source, placed;
    bool is_folder;
    uint32_t links;
    PB_LIST(struct pb_root_node) children; /* sorted by name */
} pb_root_node;

typedef struct pb_root {
    pb_scratch folder;
    char *last_sandbox;
    pb_root_node top;
    PB_LIST(pb_fingerprint)
    lower_links; /* the lower layers' files that have several names, sorted */
    struct pb_root *next_idle;
} pb_root;

/* The caller has the root to itself until it gives it back. One that has failed is not reused. */
int pb_root_acquire(const pb_sandbox *sandbox, pb_root **root);
void pb_root_return(pb_root *root, bool is_reusable);

int pb_root_sync(pb_root *root, const pb_chroot_mounts *mounts);
int pb_root_scan(pb_root *root, const pb_chroot_mounts *mounts);

/* The tracer may call these two, as they do not allocate. The second fails with only an errno. */
bool pb_root_is_lower_link(const pb_root *root, const pb_fingerprint *file);
int pb_root_copy_file(const char *from, const struct stat *status, const char *to);

/* The rest is shared by the sync and the scan. This returns false if there is no such entry, and
 * does not follow a symlink. */
bool pb_fingerprint_read(const char *path, pb_fingerprint *fingerprint, struct stat *status);
static inline bool pb_fingerprint_equal(const pb_fingerprint *a, const pb_fingerprint *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}
void pb_root_node_release(pb_root_node *node);
/* Copies anything but a folder, with its owner, mode, attributes and times. */
int pb_root_copy_entry(const char *from, const struct stat *status, const char *to);
int pb_root_copy_metadata(const char *from, const struct stat *status, const char *to);
