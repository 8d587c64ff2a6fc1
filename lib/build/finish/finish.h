/* The last step, for what takes the whole image: the checks of how its layers merge, the linker
 * cache and dpkg's status. */
#pragma once

#include "build/files/files.h"

/* Adds nothing where there is nothing to do, so that the base need not be pulled. */
void pb_finish_add(pb_build *build, const pb_files *files);
