/*
 * Guesses whether a destination can be packed without looking at the base.
 *
 * A layer that lists a folder replaces a symlink of that name below it, and resets the folder's
 * mode.
 */
#pragma once

#include <stdbool.h>

typedef enum { PB_PATH_PLAIN, PB_PATH_UNKNOWN, PB_PATH_SPECIAL } pb_path_risk;

/* Classifies `path` by what images commonly have on the way to it. The result decides whether a
 * registry's base is pulled, and whether a layer lists parent folders, so it affects digests. */
pb_path_risk pb_path_risk_of(const char *path, bool is_folder);
