/* What CMake's, Meson's, autotools' and make's files ask for. */
#pragma once

#include "init/survey.h"

/* `path` is from the part's folder. */
void pb_read_build_file(pb_survey *survey, pb_part *part, const char *path, const char *text);
/* Adds the tools that any project of the part's build system needs. */
void pb_add_tools_of_system(pb_part *part, const char *dir);
