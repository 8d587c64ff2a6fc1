/* Applies `gpu.prune` to host files, without changing the originals. */
#pragma once

#include "build/files/file_list.h"

/* Copies the affected files into the empty folder `dir`, prunes them there, and points the list at
 * the copies. `dir` must exist until the list is packed. */
int pb_file_list_prune(pb_file_list *list, pb_step *step, const char *dir);
