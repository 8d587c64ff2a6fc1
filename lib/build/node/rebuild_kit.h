/*
 * The step that ships a rebuild kit for `rebuild: true`: the component's patched source, its
 * patches, and build.json.
 */
#pragma once

#include "build/context.h"

/* These do nothing for a component without `rebuild: true`. */
int pb_rebuild_kit_check(const pb_build *build, const pb_component *component);
/* `packages` are the base and the shipped package steps. */
int pb_rebuild_kit_add(pb_step *component, const pb_steps *packages);
