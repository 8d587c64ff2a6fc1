/* What a build writes for its user: outputs, reports, lock files and caches. The tool works under
 * umask 022, so that no image depends on the user's, and these get what the user's would give. */
#pragma once

#include "core/file.h"

#include <sys/types.h>

/* Notes the user's umask and id, and sets 022. Call it once, before any thread starts. */
void pb_umask_set_aside(void);
/* As it was before the tool entered a user namespace. */
uid_t pb_user_id(void);
/* The mode that something made under umask 022 would have got under the user's. */
mode_t pb_user_mode(mode_t made);

/* As their namesakes in file.h. */
int pb_user_file_open(pb_staged_file *file, const char *path);
int pb_user_file_replace(const char *path, const void *data, size_t size);
int pb_user_make_directories(const char *path);
int pb_user_make_parent(const char *path);
/* Gives that mode to a file that was just made in another way. */
void pb_user_file_adopt(const char *path);
/* Puts the cache's file `from` at `to`: as a hard link if that can have the right mode and group,
 * else as a copy. */
int pb_user_file_link_or_copy(const char *from, const char *to);
