/* A layer that names a folder without looking below hides a symlink there, and resets a mode. */
#pragma once

#include "build/files/files.h"
#include "sandbox/sandbox.h"

typedef enum { PB_PLACE_PLAIN, PB_PLACE_UNKNOWN, PB_PLACE_SPECIAL } pb_place_risk;

/* What images commonly have on the way to `path`, for a base that is too costly to pull. */
pb_place_risk pb_file_place_risk(const char *path, bool is_folder);

/* Files are packed while the components build, and so do not see them. This fails where they would
 * hide a component's symlink or folder, and makes each folder whose mode or owner they would reset
 * again in the upper folder of `last`. */
int pb_file_places_reconcile(const pb_files *files, const pb_sandbox *last, bool *made_folders);
