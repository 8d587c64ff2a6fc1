/* A layer that names a folder without looking below hides a symlink there, and resets a mode. */
#pragma once

#include <stdbool.h>

typedef enum { PB_PLACE_PLAIN, PB_PLACE_UNKNOWN, PB_PLACE_SPECIAL } pb_place_risk;

/* What images commonly have on the way to `path`. It decides whether a registry's base is worth
 * pulling, and whether a layer lists plain parents, which is part of its digest. */
pb_place_risk pb_file_place_risk(const char *path, bool is_folder);
