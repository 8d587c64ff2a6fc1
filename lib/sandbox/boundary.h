/* The host's only access to files that a step's commands can write. Once a command has run, any
 * name there may be a symlink to a host file, or a pipe that blocks for ever. Paths are absolute,
 * as the commands see them; under `install` they are the host's own. The caller closes returned
 * descriptors. */
#pragma once

#include "sandbox/sandbox.h"

/* Opens a regular file or a folder for reading. No symlink leads out of the mount that holds it.
 * Returns -1, with no error set, if there is no such thing. */
int pb_boundary_open(const pb_sandbox *sandbox, const char *path);
/* Like pb_boundary_open, for a host folder that commands had as a share. */
int pb_boundary_open_in(const char *root, const char *relative);
/* Whether there is an entry of any kind. */
bool pb_boundary_has(const pb_sandbox *sandbox, const char *path);
/* Leaves `content` empty unless it is a regular file. */
int pb_boundary_read(const pb_sandbox *sandbox, const char *path, size_t limit, pb_buffer *content);
/* Visits nothing unless it is a folder. */
int pb_boundary_walk(const pb_sandbox *sandbox, const char *path, pb_visitor *visit, void *context);
/* Fills `stack`, to be read through stack.h, with what commands see in the mount that holds `path`,
 * and returns the rest of the path. That mount is /tmp, the share `name`, or else the root. */
const char *pb_boundary_view(const pb_sandbox *sandbox, const char *name, const char *path,
                             pb_strings *stack);

/* Removes what is at `path`, and makes all its parents real folders. Sets `host_path`, which the
 * caller frees, to that place on the host. The host may fill it until the next command starts. */
int pb_boundary_clear_path(const pb_sandbox *sandbox, const char *path, char **host_path);
/* Writes a new file in the place of whatever is there. */
int pb_boundary_put(const pb_sandbox *sandbox, const char *path, const char *text);
/* Moves `path` to the host's `to`, if it is a folder. Its contents are still untrusted. */
int pb_boundary_take_folder(const pb_sandbox *sandbox, const char *path, const char *to);
/* Creates the share's mount point in PB_INSIDE. */
int pb_boundary_make_mount_point(const pb_sandbox *sandbox, const pb_share *share);
