/* Scans a subproject's files to detect its languages, tools and libraries. */
#pragma once

#include "init/project.h"

/* `apart` lists the folders of other builds, relative to the top of the tree. */
int pb_subproject_detect(pb_project *project, pb_subproject *subproject, const pb_strings *apart);

/* These go by a folder's name. The first is true for tests, docs and the like, the second for
 * vendored code. */
bool pb_is_auxiliary_folder(const char *name);
bool pb_is_vendor_folder(const char *name);
