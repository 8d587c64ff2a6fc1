/* Reads a stack of unpacked layers as an overlay would show it, without mounting one. A stack is a
 * list of folders, bottom first. The caller frees returned paths and lists. */
#pragma once

#include "core/tree.h"
#include "source/whiteout.h"

bool pb_is_opaque(const char *dir);

/* Looks up `name` in the merged folder that `folders` make. If it is there, fills in `status`
 * and returns the path of the topmost copy. If that is a folder, adds all that merge into it to
 * `merged`, which may be NULL. */
char *pb_stack_child(const pb_strings *folders, const char *name, struct stat *status,
                     pb_strings *merged);
/* The sorted names in the merged folder. */
int pb_stack_list(const pb_strings *folders, pb_strings *names);

/* Follows every symlink in `path` within the stack. Returns the host's path to what it names, or
 * NULL. `resolved`, which may be NULL, gets the path from the root with no symlink in it, even
 * where its end does not exist. */
char *pb_stack_find(const pb_strings *stack, const char *path, char **resolved);
/* A new list of those that merge into the folder `path`; empty if the stack has no such folder. */
pb_strings pb_stack_folders(const pb_strings *stack, const char *path);
/* The sorted names in the folder `path`; none if the stack has no such folder. */
int pb_stack_list_at(const pb_strings *stack, const char *path, pb_strings *names);
bool pb_stack_has(const pb_strings *stack, const char *path);
/* Leaves `content` empty if the stack has no such file. */
int pb_stack_read(const pb_strings *stack, const char *path, pb_buffer *content);

/* If a folder's owner could not be set, reads it from PB_OWNER_XATTR into `status`. */
void pb_stack_read_owner(const char *dir, struct stat *status);

/* Whether a layer has this folder only because it lists something below it. Unpacking gives every
 * listed entry a time of whole seconds, so a fraction reveals such a folder, even in old caches. */
static inline bool pb_is_implied(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && status->st_mtim.tv_nsec;
}

/* Gives each folder below `dir` the mode, owner, attributes and time that it has in the stack, so
 * that laying `dir` over the stack changes none of them. Everything else gets a fixed time. */
int pb_stack_copy_metadata(const pb_strings *stack, const char *dir);
