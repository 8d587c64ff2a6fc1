/* A component's patched source and its variables, in a job. */
#pragma once

#include "build/component/component.h"

/* The folder among the job's own that holds the source and the objects. */
#define PB_BUILD_FOLDER "build"

/* `component` is the component's step; the job may be another step's. `keep` honours keep_at. A
 * person's job opens even if a patch fails. */
int pb_workspace_write(const pb_step *component, pb_job *job, bool keep, bool despite_patches);
/* Makes a folder in the image, before any command has run. `dir` gets its path on the host. */
int pb_workspace_make_folder(const pb_sandbox *sandbox, const char *place, char **dir);
/* Gives the job `env`, and the component's share of the cores, its network and what it uses. */
int pb_workspace_set_environment(const pb_step *component, pb_job *job, const pb_strings *env);
/* These are paths as commands know them. */
const char *pb_workspace_source(const pb_step *component, const pb_job *job, bool keep);
const char *pb_workspace_objects(const pb_step *component, const pb_job *job);
