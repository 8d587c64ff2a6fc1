/*
 * Guesses whether a destination can be packed without looking at the base.
 *
 * A layer that lists a folder replaces a symlink of that name below it, and resets the folder's
 * mode.
 */
#pragma once

#include <stdbool.h>

typedef enum { PB_PLACE_PLAIN, PB_PLACE_UNKNOWN, PB_PLACE_SPECIAL } pb_place_risk;

/* Classifies `path` by what images commonly have on the way to it. The result decides whether a
 * registry's base is pulled, and whether a layer lists parent folders, so it affects digests. */
pb_place_risk pb_file_place_risk(const char *path, bool is_folder);
