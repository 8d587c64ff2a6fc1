/* Packs a component's artifacts at the end of its job. */
#pragma once

#include "build/component/component.h"

/* Where users see them. */
#define PB_ARTIFACTS_FOLDER "artifacts"
/* In a component's record: the layer of each by name, and the device code of the declared ones. */
#define PB_ARTIFACT_LAYERS "artifacts"
#define PB_ARTIFACT_CODE "artifact_code"

/* Makes the patterns inputs of the component's step. */
int pb_artifacts_describe(pb_step *component);
/* Adds those two members to `record`, unless the component has no artifacts. */
int pb_artifacts_collect(const pb_step *component, pb_job *job, json_t *record);
