/*
 * Artifacts: files that a component hands to other components, or to `--output local:`.
 *
 * Each artifact is a step whose layer holds the files. So it is cached and shared separately, and
 * its users depend only on its content. The layer is packed at the end of the component's build.
 * The artifact's step builds the component again only if that layer is lost.
 *
 * The build owns these steps and their details.
 */
#pragma once

#include "build/component/component.h"

typedef struct {
    pb_step *component;
    const pb_artifact *artifact;
} pb_artifact_step;

/* NULL for a step of another kind. */
const pb_artifact_step *pb_artifact_step_of(const pb_step *step);
/* True for every artifact, except for a shipped component's wheels when nothing uses them. */
bool pb_artifact_is_wanted(const pb_build *build, const pb_component *component,
                           const pb_artifact *artifact);
/* Whether the local cache has the layer that the component's build packed. */
bool pb_artifact_is_cached(const pb_step *artifact);

/* Fails if a component has `uses` or `ship: false`, which `verb` does not support. */
int pb_artifacts_refuse(const pb_recipe *recipe, const char *verb);
/* Makes the component's step depend on what it uses, and adds the steps of its own artifacts. */
void pb_artifacts_add(pb_step *component);
/* Mounts the artifacts that the component uses, read-only. */
int pb_artifacts_mount(const pb_step *component, pb_runner *runner);
/* Publishes the artifacts that the component has packed. A Slurm worker calls this. */
int pb_artifacts_publish(const pb_step *component);
