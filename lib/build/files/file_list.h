/*
 * Lists where each host file goes in the image, in the order in which a layer stores them.
 *
 * The list owns its paths. The caller releases it, after a failure too.
 */
#pragma once

#include "build/context.h"

typedef struct {
    char *path, *host_path; /* no host path for a folder that is only a parent */
    struct stat status;
    size_t order;
} pb_listed_file;

typedef struct {
    PB_LIST(pb_listed_file) files;
    uint64_t bytes;
} pb_file_list;

/* Returns the path in the image as a new string, with no leading slash and no symlink resolved. */
char *pb_file_destination(const pb_file_entry *file, const pb_entry *entry, bool into_folder);
/* Destinations follow the symlinks in `stack`. If `stack` is NULL, parent folders are not
 * listed. */
int pb_file_list_make(pb_file_list *list, const pb_build *build, const pb_file_entries *entries,
                      const pb_strings *stack);
void pb_file_list_release(pb_file_list *list);
/* Whether both lists give the same layer. */
bool pb_file_lists_agree(const pb_file_list *a, const pb_file_list *b);
/* Returns early, without an error, once another thread sets `stop`. */
int pb_file_list_write(const pb_file_list *list, pb_layer_writer *writer, const _Atomic bool *stop);
