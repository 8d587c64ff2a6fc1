/* Packs a component's artifacts at the end of its job. */
#pragma once

#include "build/component/component.h"

/* Where users see them. */
#define PB_ARTIFACTS_FOLDER "artifacts"

/* Makes the patterns inputs of the component's step. */
int pb_artifacts_describe(pb_step *component);
/* Adds their layers and their device code to `record`, unless the component has no artifacts. */
int pb_artifacts_collect(const pb_step *component, pb_job *job, json_t *record);
