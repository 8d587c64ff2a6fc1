/*
 * Sets up a runner for a component: its patched source, its variables and its mounts.
 *
 * The `const char *` paths that are returned live as long as the build.
 */
#pragma once

#include "build/component/component.h"

/* The folder under /primusbuild that holds the source and the object files. */
#define PB_BUILD_FOLDER "build"

/* Writes and patches the source. The runner may belong to another step than `component`. With
 * `keep`, the source goes to `keep_at`. With `despite_patches`, a failed patch is only printed. */
int pb_workspace_write(const pb_step *component, pb_runner *runner, bool keep,
                       bool despite_patches);
/* Makes a folder in the image, before any command has run. The caller frees `dir`, its host
 * path. */
int pb_workspace_make_folder(const pb_sandbox *sandbox, const char *place, char **dir);
/* Gives the runner `env`, JOBS, the artifacts that the component uses, and the network if it
 * asks. */
int pb_workspace_set_environment(const pb_step *component, pb_runner *runner,
                                 const pb_strings *env);
/* These return paths inside the sandbox. */
const char *pb_workspace_source(const pb_step *component, const pb_runner *runner, bool keep);
const char *pb_workspace_objects(const pb_step *component, const pb_runner *runner);
