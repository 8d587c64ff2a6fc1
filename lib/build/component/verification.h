/*
 * Verifies a component's device code against its arch list.
 *
 * The list of device code is cached with the layer, and verified again in each run. So a change to
 * the rules rebuilds nothing.
 */
#pragma once

#include "build/step.h"
#include "gpu/arch.h"

/* Returns a new verdict (see gpu/verdict.h) on the component's layer and artifacts. */
json_t *pb_component_verdict(const pb_step *component);
/* The `accept` function of a component's step. Fails if an arch has no code. */
int pb_component_verify(pb_step *component);
/* Whether all of the component's device code runs on that GPU, which need not be in its arch
 * list. */
bool pb_component_supports(const pb_step *component, pb_arch arch, bool allow_ptx);
