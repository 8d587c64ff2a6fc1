/* `gpu.prune` for the host's files, which must stay as they are. */
#pragma once

#include "build/files/file_list.h"

/* Copies those that it concerns into the empty folder `dir`, prunes them there, and points the list
 * at the copies. */
int pb_file_list_prune(pb_file_list *list, pb_step *step, const char *dir);
