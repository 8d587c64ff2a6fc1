/* What a source tree shows of how it is built. */
#pragma once

#include "core/text.h"

/* Starts zeroed. */
typedef struct {
    const char *system;
    char *subdir; /* NULL for the top */
    bool has_c, has_cuda, has_hip;
    bool has_configure, uses_pkg_config, links_cudart;
    bool installs;           /* its Makefile or CMake files have a rule for that */
    pb_strings libraries;    /* Debian's packages for the headers that it includes */
    pb_strings python_build; /* requirements */
    pb_strings python_run;
} pb_survey;

int pb_survey_tree(pb_survey *survey, const char *dir, const char *data_dir);
void pb_survey_release(pb_survey *survey);
