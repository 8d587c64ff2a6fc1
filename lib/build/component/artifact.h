/* Files that a component hands to others, or to `--output local:`. Each artifact is a step whose
 * layer holds them, so it is cached and shared by itself, and its users depend on its content
 * alone. The component's job packs that layer; the step builds again only if the layer is lost. */
#pragma once

#include "build/component/component.h"

typedef struct {
    pb_step *component;
    const pb_artifact *artifact;
} pb_artifact_step;

/* NULL for a step of another kind. */
const pb_artifact_step *pb_artifact_step_of(const pb_step *step);
/* All are but the wheels of a shipped component that nothing asks for. */
bool pb_artifact_is_wanted(const pb_build *build, const pb_component *component,
                           const pb_artifact *artifact);
/* Whether the local cache has the layer that the component's job packed. */
bool pb_artifact_is_at_hand(const pb_step *artifact);

/* Fails if a component has `uses` or `ship: false`, for which `verb` has no form. */
int pb_artifacts_refuse(const pb_recipe *recipe, const char *verb);
/* Makes the component's step depend on what it uses, and adds the steps of its own artifacts. */
void pb_artifacts_add(pb_step *component);
/* Shows the job what the component uses. */
int pb_artifacts_mount(const pb_step *component, pb_job *job);
/* For a worker: identifies those that the component has packed, and so publishes them. */
int pb_artifacts_hand_in(const pb_step *component);
