/* The host's only way to what commands can write. Once one has run, any name there may be a symlink
 * to a file of the host, or a pipe that never ends. Paths are absolute, as the commands know them.
 * Under `install` there is no boundary, and they are the host's own. */
#pragma once

#include "sandbox/sandbox.h"

/* Opens a regular file or a folder for reading. No symlink leads out of the mount that holds it.
 * Returns -1, with no error set, if there is no such thing. */
int pb_boundary_open(const pb_sandbox *sandbox, const char *path);
/* The same, for what was written before a share was put under an overlay. */
int pb_boundary_open_below(const pb_sandbox *sandbox, const char *path);
/* The same, for a folder that commands had as a share. */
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

/* Makes real folders of all that leads to `path`, and removes what is there. Sets `host_path` to
 * the vacant place, which the host may fill until the next command starts. */
int pb_boundary_vacate(const pb_sandbox *sandbox, const char *path, char **host_path);
/* Writes a new file in the place of whatever is there. */
int pb_boundary_put(const pb_sandbox *sandbox, const char *path, const char *text);
/* Moves the folder `path` to the host's `to`, if it is one. What is in it stays hostile. */
int pb_boundary_take_folder(const pb_sandbox *sandbox, const char *path, const char *to);
/* Readies the place in PB_INSIDE at which the share is mounted. */
int pb_boundary_make_mount_point(const pb_sandbox *sandbox, const pb_share *share);
