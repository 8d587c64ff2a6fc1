/* What `rebuild: true` puts into an image: a component's patched source, its patches, and how to
 * build it. */
#pragma once

#include "build/context.h"

/* These do nothing for a component that has not opted in. */
int pb_rebuild_kit_check(const pb_build *build, const pb_component *component);
/* `packages` are the base and the shipped package steps. */
int pb_rebuild_kit_add(pb_step *component, const pb_steps *packages);
