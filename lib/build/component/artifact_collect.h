/* Packs a component's artifacts after its last command, while its runner is still open. */
#pragma once

#include "build/component/component.h"

/* The folder under /primusbuild in which other components find artifacts. */
#define PB_ARTIFACTS_FOLDER "artifacts"

/* Adds the artifacts' patterns to the inputs of the component's step. */
int pb_artifacts_describe(pb_step *component);
/* Adds each artifact's layer and device code to the given cache entry, which the caller owns. */
int pb_artifacts_collect(const pb_step *component, pb_runner *runner, json_t *record);
