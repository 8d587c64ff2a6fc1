/* Where each of the host's files goes in the image, in the order of a layer. */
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

/* The path in the image, without the leading slash, before any symlink is followed. */
char *pb_file_destination(const pb_file_entry *file, const pb_entry *entry, bool into_folder);
/* Follows the symlinks of the trees in `stack`. With NULL, parents are left to the image. */
int pb_file_list_make(pb_file_list *list, const pb_build *build, const pb_file_entries *entries,
                      const pb_strings *stack);
void pb_file_list_release(pb_file_list *list);
/* Whether both give the same layer. */
bool pb_file_lists_agree(const pb_file_list *a, const pb_file_list *b);
/* Ends early, without an error, once `stop` is set. */
int pb_file_list_write(const pb_file_list *list, pb_layer_writer *writer, const _Atomic bool *stop);
