/* Scans a subproject's files to detect its languages, tools and libraries. */
#pragma once

#include "init/survey.h"

/* `apart` lists the folders of other builds, relative to the top of the tree. */
int pb_gather_evidence(pb_survey *survey, pb_part *part, const pb_strings *apart);

/* These go by a folder's name. The first is true for tests, docs and the like, the second for
 * vendored code. */
bool pb_is_side_folder(const char *name);
bool pb_is_vendor_folder(const char *name);
