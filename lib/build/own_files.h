/* What the tool has written or has taken as a secret, which no path source may take in. The cache
 * keeps a list of them for later runs, which may have other flags. */
#pragma once

#include "build/context.h"

/* Lists this run's files, and adds to them those of earlier runs that lie in the recipe's inputs.
 */
int pb_own_files_recall(pb_build *build);
/* Notes what this run's files are like now, so that one that the user puts in their place is not
 * taken for them. */
void pb_own_files_stamp(const pb_build *build);
