/*
 * Reads CMake, Meson, autotools and make files for the tools, libraries and options that they need.
 */
#pragma once

#include "init/project.h"

/* `path` is relative to the subproject's folder. */
void pb_read_build_file(pb_project *project, pb_subproject *subproject, const char *path,
                        const char *text);
/* Adds the tools that every project with this build system needs. */
void pb_add_tools_of_system(pb_subproject *subproject, const char *dir);
