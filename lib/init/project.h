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
} pb_subproject;

typedef struct {
    const char *dir, *data_dir;
    bool is_git_source;
    PB_LIST(pb_subproject) subprojects;
    pb_strings notes; /* what could not be decided */
} pb_project;

/* The caller sets the first three fields, and zeroes the rest. */
int pb_project_scan(pb_project *project);
void pb_project_release(pb_project *project);
/* Adds a note for the user to check. `subproject` may be NULL. */
void pb_project_note(pb_project *project, const pb_subproject *subproject, const char *format, ...)
    PB_PRINTF(3);

bool pb_subproject_is(const pb_subproject *subproject, const char *system);
/* These read a member of `python`, which may be NULL. The caller releases the list. */
bool pb_subproject_flag(const pb_subproject *subproject, const char *key);
pb_strings pb_subproject_list(const pb_subproject *subproject, const char *key);
