/* Walking, moving and removing folder trees. Entries are reached through folder descriptors, so
 * that no symlink leads outside the tree. A pb_entry is valid only during the visitor's call. */
#pragma once

#include "core/file.h"

typedef struct {
    int parent;       /* descriptor of the folder that holds it */
    const char *name; /* in that folder */
    const char *path; /* from the root of the walk */
    struct stat status;
} pb_entry;

enum { PB_WALK_SKIP = 1 };

/* Returns 0, -1, or PB_WALK_SKIP to stay out of a folder. If it removes the entry, it must return
 * PB_WALK_SKIP. */
typedef int pb_visitor(const pb_entry *entry, void *context);

/* Visits everything below `root` in byte order of names. `leave`, which may be NULL, is called
 * for each folder after its children. */
int pb_tree_walk(const char *root, pb_visitor *visit, pb_visitor *leave, void *context);
int pb_tree_walk_at(int root, pb_visitor *visit, pb_visitor *leave, void *context);

/* The sorted names in a folder. */
int pb_directory_list(int fd, const char *name, pb_strings *names);
bool pb_directory_is_empty(const char *path);

/* Removing what does not exist succeeds. */
int pb_tree_remove_at(int parent, const char *name);
int pb_tree_remove(const char *path);

/* Moves the contents of one open folder into another. Folders merge; anything else replaces. */
int pb_tree_move_into(int from, int to);

/* openat2(2) with O_CLOEXEC. It fails with only an errno, and does not allocate. */
int pb_openat2(int dir, const char *path, uint64_t flags, uint64_t resolve);
/* Opens the folder `path` below `root`, making what is missing. A symlink on the way is followed
 * as if `root` were "/". */
int pb_tree_open_directory(int root, const char *path);

/* Sets the entry's own times; a symlink is not followed. */
int pb_entry_set_time(const pb_entry *entry, time_t time);
int pb_entry_open(const pb_entry *entry);
int pb_entry_read(const pb_entry *entry, size_t limit, pb_buffer *content);
/* Returns a symlink's target, which the caller frees, or NULL on failure. */
char *pb_entry_target(const pb_entry *entry);

/* A temporary folder. Releasing it removes everything in it. */
typedef struct {
    char *path;
} pb_scratch;

int pb_scratch_make(pb_scratch *scratch, const char *parent);
void pb_scratch_release(pb_scratch *scratch);
