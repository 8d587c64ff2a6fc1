/* Packs the host's files into a step's layer, by what the steps below it have on their way. */
#pragma once

#include "build/files/file_list.h"

/* Adds the trees of the steps below to `stack`. A base on which nothing runs is only indexed. */
int pb_files_see_below(pb_step *step, pb_strings *stack);

typedef struct {
    pb_layer layer;
    pb_scratch tree; /* made only if a step will run on it */
} pb_packed_files;

/* With no step below, the layer leaves the parents of its files to the image. */
int pb_files_pack(pb_step *step, const pb_file_entries *entries, pb_packed_files *packed);
void pb_packed_files_release(pb_packed_files *packed);
