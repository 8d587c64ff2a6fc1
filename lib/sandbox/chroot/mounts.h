/* The mounts that a command would have, as a table. A chroot gets copies in their place. The table
 * owns its strings, and lookups return pointers into it. */
#pragma once

#include "sandbox/sandbox.h"

typedef struct {
    char *inside;             /* from the root, with no leading slash and no symlink */
    pb_strings layers;        /* the folders that make it up, bottom first; or one file */
    bool is_writable;         /* changes go to the last of them, and else are discarded */
    bool is_read_only;        /* changes are refused */
    bool is_transient;        /* its copy goes as soon as the command has ended */
    const pb_volume *content; /* borrowed: a file that the host does not have */
} pb_chroot_mount;

/* The root is first, and a later mount covers an earlier one. */
typedef struct pb_chroot_mounts {
    pb_chroot_mount *items;
    size_t count;
} pb_chroot_mounts;

int pb_chroot_mounts_plan(pb_chroot_mounts *mounts, const pb_sandbox *sandbox,
                          const pb_sandbox_command *command);
void pb_chroot_mounts_release(pb_chroot_mounts *mounts);
/* The mount at exactly this place, or NULL. */
const pb_chroot_mount *pb_chroot_mount_at(const pb_chroot_mounts *mounts, const char *inside);
/* The mount that holds this place. */
const pb_chroot_mount *pb_chroot_mount_around(const pb_chroot_mounts *mounts, const char *inside);
