/* Reading, writing, locking and atomically replacing single files. The caller closes a descriptor
 * that is returned. A `name` argument is only for messages. */
#pragma once

#include "core/path.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Returns a close-on-exec descriptor, or -1. */
int pb_file_open(const char *path, int flags);
bool pb_file_exists(const char *path);
bool pb_is_directory(const char *path);
/* Refuses a file of more than `limit` bytes. */
int pb_file_read(const char *path, size_t limit, pb_buffer *content);
int pb_read_all(int fd, const char *path, size_t limit, pb_buffer *content);
/* Like read(), but at the end of the file it waits for more while `*growing` is true. `growing` may
 * be NULL; otherwise the pages that have been read are dropped from the page cache. */
ssize_t pb_read_growing(int fd, void *data, size_t room, const _Atomic bool *growing);
/* Visits each complete line from `*offset` on, and advances `*offset` past those lines. */
void pb_file_each_line(int fd, off_t *offset, void (*visit)(const char *line, void *context),
                       void *context);
int pb_write_all(int fd, const void *data, size_t size, const char *name);
/* Call it after each write of a large file, so that the final fsync has little to wait for. */
void pb_file_start_writeback(int fd, uint64_t offset, size_t size);
int pb_file_write(const char *path, const void *data, size_t size);
/* Writes text to DIR/RELATIVE, making its folders. */
int pb_file_put(const char *dir, const char *relative, const char *text);
/* Copies the rest of `from` to `to`, inside the kernel. */
int pb_copy_bytes(int from, int to, const char *name);
int pb_file_copy(const char *from, const char *to);
/* Makes a hard link if the file system allows one, or else a copy. */
int pb_file_link_or_copy(const char *from, const char *to);

/* Opens or creates `path` and waits for an exclusive lock, which closing releases. The lock also
 * excludes other threads, and its holder may rename or remove the file. */
int pb_file_lock(const char *path);

/* A file that is written under a temporary name and renamed on commit. Releasing it without a
 * commit removes it. A temporary file that a killed run left is reused by the next run. */
typedef struct {
    int fd;
    char *path, *partial;
} pb_staged_file;

int pb_staged_file_open(pb_staged_file *file, const char *path);
int pb_staged_file_commit(pb_staged_file *file);
/* Commits without an fsync. Use it only if the file's reader detects truncation by a crash. */
int pb_staged_file_commit_unsynced(pb_staged_file *file);
void pb_staged_file_release(pb_staged_file *file);
int pb_file_replace(const char *path, const void *data, size_t size);

int pb_make_directories(const char *path);
int pb_make_parent(const char *path);
