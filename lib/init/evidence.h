/* Reads a part's files for its languages, its tools and its libraries. */
#pragma once

#include "init/survey.h"

/* `apart` are folders, from the top of the tree, that belong to other builds. */
int pb_gather_evidence(pb_survey *survey, pb_part *part, const pb_strings *apart);

/* By their names: folders that hold nothing of the product, and those with other projects' code. */
bool pb_is_side_folder(const char *name);
bool pb_is_vendor_folder(const char *name);
