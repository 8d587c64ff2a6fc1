/*
 * Finds out how a source tree is built.
 *
 * A pb_project borrows `dir` and `data_dir`, and owns its subprojects and notes.
 */
#pragma once

#include "core/json.h"

/* A folder that has a build of its own, and becomes a component. */
typedef struct {
    char *subdir; /* "" for the top */
    /* python, cmake, meson, autotools or make; or none, for Python that runs from its tree */
    const char *system;
    json_t *python; /* as python_needs/project.py describes it */
    bool has_c, has_cuda, has_hip;
    bool has_kernels; /* an extension may use CUDA's libraries alone */
    bool links_cudart;
    bool installs;        /* its Makefile or CMake files have a rule for that */
    pb_strings tools;     /* Debian packages for the build */
    pb_strings libraries; /* Debian packages that must ship */
    pb_strings options;   /* NAME=VALUE, for CMake */
    pb_strings gpu_options;
} pb_part;

typedef struct {
    const char *dir, *data_dir;
    bool is_git_source;
    PB_LIST(pb_part) parts;
    pb_strings notes; /* what could not be decided */
} pb_survey;

/* The caller sets the first three fields, and zeroes the rest. */
int pb_survey_tree(pb_survey *survey);
void pb_survey_release(pb_survey *survey);
/* Adds a note for the user to check. `subproject` may be NULL. */
void pb_survey_note(pb_survey *survey, const pb_part *part, const char *format, ...) PB_PRINTF(3);

bool pb_part_is(const pb_part *part, const char *system);
/* These read a member of `python`, which may be NULL. The caller releases the list. */
bool pb_part_flag(const pb_part *part, const char *key);
pb_strings pb_part_list(const pb_part *part, const char *key);
void pb_part_release(pb_part *part);
