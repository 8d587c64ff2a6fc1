/* Maps the headers and names of common libraries to their Debian packages. */
#pragma once

#include "init/project.h"

void pb_add_library_of_header(pb_project *project, pb_subproject *subproject, const char *header);
/* `name` is what pkg-config, CMake or the linker calls it. Returns whether it is known. */
bool pb_add_library_by_name(pb_subproject *subproject, const char *name);
