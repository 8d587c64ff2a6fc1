/* Writes the files that belong to the user: outputs, reports, lock files and caches. The program
 * runs under umask 022, so that no image depends on the user's umask. These functions give files
 * the mode that the user's own umask would have given. */
#pragma once

#include "core/file.h"

#include <sys/types.h>

/* Saves the user's umask and uid, and sets umask 022. Call it once, before any thread starts. */
void pb_umask_save(void);
/* The uid from before the program entered its user namespace. */
uid_t pb_user_id(void);
/* The mode that something made under umask 022 would have got under the user's. */
mode_t pb_user_mode(mode_t made);

/* These work like their namesakes in file.h. */
int pb_user_file_open(pb_staged_file *file, const char *path);
int pb_user_file_replace(const char *path, const void *data, size_t size);
int pb_user_make_directories(const char *path);
int pb_user_make_parent(const char *path);
/* Applies the user's umask to a file that was just made in another way. */
void pb_user_file_adopt(const char *path);
/* Puts the cache's file `from` at `to`: as a hard link if that can have the right mode and group,
 * else as a copy. */
int pb_user_file_link_or_copy(const char *from, const char *to);
